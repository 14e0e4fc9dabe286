package flow

import (
	"fmt"
	"maps"
	"slices"
)

// An Option sets up the stream that leads into an operator.
type Option struct {
	key   string
	value any
}

const nameKey = " name" // no key of a stream has a space

// Name names the operator's filter and stream, for the plan, messages, --stats
// and --set. By default it is the kind of operator, such as "reduce", and then
// "reduce-2".
func Name(name string) Option { return Option{nameKey, name} }

// Policy chooses how the stream routes its records. One that would change the
// answer is refused.
func Policy(name string) Option { return Set("policy", name) }

// Transport chooses what carries the stream between ranks.
func Transport(name string) Option { return Set("transport", name) }

// Codec chooses the codecs of the stream, such as "zstd".
func Codec(names ...string) Option { return Set("encoders", names) }

// Set gives the stream any key that it could have in a job file, such as
// format, columns or follow.
func Set(key string, value any) Option { return Option{key, value} }

// nameOf returns the name that the options give, or else a free one.
func (f *Flow) nameOf(kind string, options []Option) string {
	taken := func(name string) bool {
		return f.streams[name] != nil || slices.ContainsFunc(f.stages, func(s *stage) bool { return s.name == name })
	}
	for _, o := range options {
		if o.key == nameKey {
			if kind = fmt.Sprint(o.value); taken(kind) {
				f.fail("two operators have the name %q", kind)
			}
		}
	}
	name := kind
	for n := 2; taken(name); n++ {
		name = fmt.Sprint(kind, "-", n)
	}
	return name
}

// addStream declares a stream with the keys that say where it leads, and the user's.
func (f *Flow) addStream(name string, ends table, options []Option) {
	if f.streams[name] != nil {
		f.fail("two streams have the name %q", name)
	}
	keys := maps.Clone(ends)
	for _, o := range options {
		if ends[o.key] != nil {
			f.fail("streams.%s: the flow itself sets %s", name, o.key)
		} else if o.key != nameKey {
			keys[o.key] = literal(o.value)
		}
	}
	f.streams[name] = keys
}
