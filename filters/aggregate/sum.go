package aggregate

import (
	"fmt"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/internal/table"
	"github.com/watershed-hpc/watershed/streams"
)

type summer struct {
	screen
	calculator
	table *table.Table[total]
}

func newSum(c *filters.Context, t *table.Table[total]) fold[total] {
	s := &summer{screen{c: c}, calculator{store: t}, t}
	return fold[total]{add: s.addAll, merge: s.addAll, final: s.final, partial: s.partial, bypass: ifNumeric}
}

// newCount is a sum in which every value of the input is 1.
func newCount(c *filters.Context, t *table.Table[total]) fold[total] {
	f := newSum(c, t)
	one, ones := []byte("1"), new(streams.Batch)
	f.bypass = func(b *streams.Batch) *streams.Batch {
		data, keys := b.Keys()
		ones.SetKeys(data, keys, one)
		return ones
	}
	f.add = func(totals []*total, b *streams.Batch, from int) (int, error) {
		return f.merge(totals, f.bypass(b), from)
	}
	return f
}

func (s *summer) addAll(totals []*total, b *streams.Batch, from int) (int, error) {
	defer s.report()
	done := 0
	if value, ok := b.SharedValue(); ok {
		if n, v := parseNumber(value); v == isNumber && n.scale == 0 && !n.negative && n.digits < 1e18 {
			done = addWhole(totals, n.digits)
		}
	}
	for i := done; i < len(totals); i++ {
		value := b.At(from + i).Value
		if n, v := parseNumber(value); v != isNumber {
			if err := s.reject(b, from+i, v); err != nil {
				return i, err
			}
		} else if !totals[i].add(n) {
			if s.add(totals[i], n, value); s.table.OverBudget() {
				return i + 1, nil
			}
		}
	}
	return len(totals), nil
}

// addWhole is the inner loop of counting. It stops at the first total that is
// not a small whole number.
func addWhole(totals []*total, n uint64) (done int) {
	for i, t := range totals {
		if uint64(t.hi)>>1|t.lo>>63 != 0 {
			return i
		}
		t.lo, t.hi = t.lo+n, whole
	}
	return len(totals)
}

func (s *summer) partial(key []byte, t *total, emit emitter) error {
	if t.hi == 0 {
		return nil
	}
	return s.format(t, func(text []byte) error { return emit(key, text) })
}

func (s *summer) final(key []byte, t *total, emit emitter) error {
	if uint8(t.hi) == stored && s.tooLarge(s.load(t)) {
		return fmt.Errorf("the sum of key %s overflows: it has more than %d digits before its point", quote(key), maxPlaces)
	}
	return s.partial(key, t, emit)
}
