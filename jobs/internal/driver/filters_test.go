package driver_test

import (
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/streams"
)

// A pair is a record of the random graphs.
type pair struct{ key, value string }

func pairOf(r streams.Record) pair { return pair{string(r.Key), string(r.Value)} }
func (p pair) line() string        { return p.key + "\t" + p.value }
func (p pair) hash() uint32        { return crc32.ChecksumIEEE([]byte(p.line())) }

func (p pair) emit(w *streams.Writer) error { return w.Emit([]byte(p.key), []byte(p.value)) }

// A digest stands for records in any order.
type digest struct{ n, sum uint32 }

func (d digest) with(p pair) digest { return digest{d.n + 1, d.sum + p.hash()} }
func (d digest) String() string     { return fmt.Sprintf("%d:%x", d.n, d.sum) }

// A series is the records of a source. With N < 0 it has no end.
type series struct {
	N    int `option:"n"`
	Keys int `option:"keys"`
	Big  int `option:"big"` // the length of every 61st record
}

func (s series) at(i int) pair {
	p := pair{fmt.Sprint("k", i*7919%s.Keys), fmt.Sprintf("f%d\t%d", i%3, i)}
	if i%61 == 7 {
		p.value += strings.Repeat("x", s.Big)
	}
	return p
}

type nOption struct {
	N int `option:"n"`
}

var (
	oneIn  = []filters.Port{{Name: "in"}}
	oneOut = []string{"out"}
)

// register declares a filter whose instances cannot fail to start.
func register[O any](name string, in []filters.Port, out []string, start func(O, *filters.Context) filters.Filter) {
	var defaults O
	filters.Register(name, "For tests.", defaults, func(o O) (filters.Spec, error) {
		return filters.Spec{In: in, Out: out, KeepsKey: name == "tag",
			Start: func(c *filters.Context) (filters.Filter, error) { return start(o, c), nil }}, nil
	})
}

func eachPair(fn func(port int, p pair) error) func(int, *streams.Batch) error {
	return func(port int, b *streams.Batch) error {
		if b.Len() == 0 {
			return errors.New("an empty batch")
		}
		for _, r := range b.All() {
			if err := fn(port, pairOf(r)); err != nil {
				return err
			}
		}
		return nil
	}
}

func init() {
	register("series", nil, oneOut, startSeries)
	register("tag", oneIn, oneOut, func(o nOption, c *filters.Context) filters.Filter {
		return filters.Filter{Process: eachPair(func(_ int, p pair) error { return tagged(p, o.N).emit(c.Out[0]) })}
	})
	register("fork", oneIn, []string{"even", "odd"}, startFork)
	register("fold", []filters.Port{{Name: "in", Policy: "labeled"}}, oneOut, startFold)
	register("lookup", []filters.Port{{Name: "table", Policy: "broadcast"}, {Name: "probe", After: "table"}}, oneOut, startLookup)
	register("gate", []filters.Port{{Name: "in"}, {Name: "noise"}}, oneOut, startGate)
	register("late-gate", []filters.Port{{Name: "in"}, {Name: "noise", After: "in"}}, oneOut, startGate)
	register("head", oneIn, oneOut, startHead)
	register("singly", []filters.Port{{Name: "in", Policy: "on-demand", OneAtATime: true}}, oneOut, startSingly)
	register("greatest", oneIn, oneOut, startGreatest)
}

func tagged(p pair, n int) pair { return pair{p.key, fmt.Sprint(p.value, "/", n)} }

func startSeries(s series, c *filters.Context) filters.Filter {
	return filters.Filter{Produce: func() error {
		for i := c.Instance; i < s.N || s.N < 0; i += c.Instances {
			if err := s.at(i).emit(c.Out[0]); err != nil {
				return err
			}
			if s.N < 0 && i/c.Instances%100 == 99 { // leave the cores to those that will halt it
				_ = c.Out[0].Flush() // its error sticks
				time.Sleep(5 * time.Millisecond)
			}
		}
		return nil
	}}
}

// fork splits its input in two.
func startFork(_ struct{}, c *filters.Context) filters.Filter {
	return filters.Filter{Process: eachPair(func(_ int, p pair) error { return p.emit(c.Out[p.hash()%2]) })}
}

// fold gives the digest of each key.
func startFold(_ struct{}, c *filters.Context) filters.Filter {
	digests := map[string]digest{}
	return filters.Filter{
		Process: eachPair(func(_ int, p pair) error {
			digests[p.key] = digests[p.key].with(p)
			return nil
		}),
		Finish: func() error {
			for key, d := range digests {
				if err := (pair{key, d.String()}).emit(c.Out[0]); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

// lookup marks each probe with the digest of the whole table.
func startLookup(_ struct{}, c *filters.Context) filters.Filter {
	var table digest
	var halted [2]bool
	return filters.Filter{
		Process: eachPair(func(port int, p pair) error {
			if halted[port] || port == 1 && !halted[0] {
				return fmt.Errorf("a record on port %d, with ports halted as %v", port, halted)
			}
			if port == 0 {
				table = table.with(p)
				return nil
			}
			return pair{p.key, p.value + "@" + table.String()}.emit(c.Out[0])
		}),
		InputHalted: func(port int) error {
			if halted[port] {
				return fmt.Errorf("port %d halted twice", port)
			}
			halted[port] = true
			return nil
		},
	}
}

// gate passes on its first input, and halts at the end of that.
func startGate(_ struct{}, c *filters.Context) filters.Filter {
	return filters.Filter{
		Process: eachPair(func(port int, p pair) error {
			if port == 1 {
				return nil
			}
			return p.emit(c.Out[0])
		}),
		InputHalted: func(port int) error {
			if port == 1 {
				return nil
			}
			return filters.ErrHalt
		},
	}
}

// head halts after n records, and later instances after many more. The first
// says how many it took, if that does not depend on the routing.
func startHead(o nOption, c *filters.Context) filters.Filter {
	taken := 0
	return filters.Filter{
		Process: eachPair(func(int, pair) error {
			if taken++; taken >= o.N+min(c.Instance, 2)*300 {
				return filters.ErrHalt
			}
			return nil
		}),
		Finish: func() error {
			if c.Instance > 0 {
				return nil
			}
			return headline(c.Instances, taken).emit(c.Out[0])
		},
	}
}

func headline(instances, taken int) pair {
	if instances > 1 {
		return pair{"head", "halted"}
	}
	return pair{"head", fmt.Sprint(taken)}
}

func startSingly(_ struct{}, c *filters.Context) filters.Filter {
	return filters.Filter{Process: func(_ int, b *streams.Batch) error {
		if b.Len() != 1 {
			return fmt.Errorf("%d records at a time", b.Len())
		}
		return c.Out[0].Send(b)
	}}
}

// greatest passes on its input, and adds the greatest key that any instance saw.
func startGreatest(_ struct{}, c *filters.Context) filters.Filter {
	key := "-"
	return filters.Filter{
		Process: eachPair(func(_ int, p pair) error {
			key = max(key, p.key)
			return p.emit(c.Out[0])
		}),
		Finish: func() error {
			keys, err := c.Agree([]byte(key))
			if err != nil || c.Instance > 0 {
				return err
			}
			return pair{"greatest", string(keys[len(keys)-1])}.emit(c.Out[0])
		},
	}
}
