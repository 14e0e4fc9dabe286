package aggregate

import (
	"bytes"
	"math/big"
	"strconv"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/internal/table"
	"github.com/watershed-hpc/watershed/streams"
)

// meanDigits is enough to tell any two float64 apart.
const meanDigits = 17

// A tally is the state of a mean. As a partial result it is written "sum/count";
// a plain number stands for a count of 1.
type tally struct {
	sum   total
	count uint64
}

type averager struct {
	screen
	calculator
	table               *table.Table[tally]
	count, mean, excess big.Int
	line                []byte
}

func newMean(c *filters.Context, t *table.Table[tally]) fold[tally] {
	a := &averager{screen: screen{c: c}, calculator: calculator{store: t}, table: t}
	return fold[tally]{add: a.adder(false), merge: a.adder(true), final: a.final, partial: a.partial, bypass: ifNumeric}
}

func newMeanOfPartials(c *filters.Context, t *table.Table[tally]) fold[tally] {
	f := newMean(c, t)
	f.add = f.merge
	return f
}

func (a *averager) adder(partials bool) adder[tally] {
	return func(tallies []*tally, b *streams.Batch, from int) (int, error) {
		defer a.report()
		_, keys := b.Keys()
		for i, t := range tallies {
			value, count := valueOf(b, from+i, keys[from+i]), uint64(1)
			if partials {
				value, count = cutCount(value)
			}
			n, v := parseNumber(value)
			if v != isNumber {
				if err := a.reject(b, from+i, v); err != nil {
					return i, err
				}
			} else if t.count += count; !t.sum.add(n) {
				if a.add(&t.sum, n, value); a.table.OverBudget() {
					return i + 1, nil
				}
			}
		}
		return len(tallies), nil
	}
}

func cutCount(partial []byte) (sum []byte, count uint64) {
	if sum, text, ok := bytes.Cut(partial, []byte{'/'}); ok {
		if n, v := parseNumber(text); v == isNumber {
			return sum, n.digits
		}
	}
	return partial, 1
}

func (a *averager) partial(key []byte, t *tally, emit emitter) error {
	if t.sum.hi == 0 {
		return nil
	}
	count := t.count
	return a.format(&t.sum, func(sum []byte) error {
		a.line = strconv.AppendUint(append(append(a.line[:0], sum...), '/'), count, 10)
		count = 0 // if the sum comes in several terms, the first has it all
		return emit(key, a.line)
	})
}

// final divides to meanDigits digits, or to the scale of the sum if that gives
// more, and rounds half to even.
func (a *averager) final(key []byte, t *tally, emit emitter) error {
	if t.count == 0 {
		return nil
	}
	scale := a.load(&t.sum)
	a.count.SetUint64(t.count)
	if a.sum.Sign() != 0 {
		// Start from a guess that cannot be too many places.
		places := max(meanDigits-2-(a.sum.BitLen()-a.count.BitLen()+1)*30103/100000, 0)
		a.shift(&a.sum, places)
		least := a.term.Mul(&a.count, &bigPowers()[meanDigits-1])
		for scale += places; a.sum.CmpAbs(least) < 0; scale++ {
			a.shift(&a.sum, 1)
		}
	}
	a.mean.QuoRem(&a.sum, &a.count, &a.excess)
	if half := a.excess.Lsh(&a.excess, 1).CmpAbs(&a.count); half > 0 || half == 0 && a.tmp.Abs(&a.mean).Bit(0) == 1 {
		a.mean.Add(&a.mean, a.tmp.SetInt64(int64(a.sum.Sign())))
	}
	text := a.text(&a.mean, scale)
	if scale > 0 {
		text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte{'.'})
	}
	return emit(key, text)
}
