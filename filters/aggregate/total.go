package aggregate

import (
	"encoding/binary"
	"math/big"
	"math/bits"
	"slices"
	"strconv"
	"sync"

	"github.com/watershed-hpc/watershed/filters/internal/table"
)

// A total is an exact sum: an integer ÷ 10^scale, where scale is the largest of
// its terms', and at least 0. The low byte of hi is 0 if there was no term yet.
// Usually it is scale+1, and the other 120 bits are the integer. If it is
// stored, lo is a table.Ref to a longer form.
type total struct {
	lo uint64
	hi int64
}

const (
	whole  = 1 // hi of a whole number that fits lo
	stored = 0xff
	// Upper halves stay below this, so that adding two cannot overflow.
	maxUpper = 1 << 54
)

// add adds n, unless that needs the longer form.
func (t *total) add(n number) bool {
	tag := int(uint8(t.hi))
	if tag == 0 || tag <= int(n.scale) {
		return t.rescale(max(int(n.scale), 0)) && t.add(n)
	}
	shift := uint(tag - 1 - int(n.scale))
	if shift >= uint(len(powersOfTen)) || n.wide || tag == stored {
		return false
	}
	upper, lower := bits.Mul64(n.digits, powersOfTen[shift])
	var flip uint64
	if n.negative {
		flip = ^flip
	}
	lo, carry := bits.Add64(t.lo, lower^flip, flip&1)
	hi, _ := bits.Add64(uint64(t.hi>>8), upper^flip, carry)
	if upper >= maxUpper || hi+maxUpper >= 2*maxUpper {
		return false
	}
	t.lo, t.hi = lo, int64(hi)<<8|int64(tag)
	return true
}

// rescale raises the scale, if that is simple.
func (t *total) rescale(scale int) bool {
	if scale+1 >= stored {
		return false
	}
	raised := total{hi: int64(scale + 1)}
	if t.hi != 0 {
		if n, ok := t.narrow(); !ok || !raised.add(n) {
			return false
		}
	}
	*t = raised
	return true
}

// narrow returns the total as a number, if its digits fit 64 bits.
func (t *total) narrow() (n number, ok bool) {
	n = number{digits: t.lo, scale: int32(uint8(t.hi)) - 1}
	if t.hi>>8 == -1 && t.lo != 0 {
		n.digits, n.negative = -t.lo, true
	}
	return n, (t.hi>>8 == 0 || n.negative) && uint8(t.hi) != stored
}

// bigPowers covers every difference of scales, and the digits that mean adds.
var bigPowers = sync.OnceValue(func() []big.Int {
	p := make([]big.Int, 2*maxPlaces+64)
	p[0].SetInt64(1)
	for i := 1; i < len(p); i++ {
		p[i].Mul(&p[i-1], big.NewInt(10))
	}
	return p
})

// A store is the part of a table that keeps long values.
type store interface {
	Store(table.Ref, []byte) table.Ref
	Load(table.Ref) []byte
}

// A calculator does the work on totals that needs long integers. It reuses
// their memory.
type calculator struct {
	store          store
	sum, term, tmp big.Int
	bytes          []byte
}

// load puts a total's integer in c.sum, and returns its scale.
func (c *calculator) load(t *total) (scale int) {
	if uint8(t.hi) == stored {
		form := c.store.Load(table.Ref(t.lo))
		if c.sum.SetBytes(form[3:]); form[2] != 0 {
			c.sum.Neg(&c.sum)
		}
		return int(binary.LittleEndian.Uint16(form))
	}
	c.sum.Lsh(c.sum.SetInt64(t.hi>>8), 64).Add(&c.sum, c.tmp.SetUint64(t.lo))
	return max(int(uint8(t.hi))-1, 0)
}

// save undoes load. A total that was once stored stays so, to reuse its room.
func (c *calculator) save(t *total, scale int) {
	var ref table.Ref
	if uint8(t.hi) == stored {
		ref = table.Ref(t.lo)
	} else if scale+1 < stored && c.sum.BitLen() < 64+bits.Len64(maxUpper) {
		upper := c.tmp.Rsh(&c.sum, 64).Int64()
		t.lo, t.hi = c.tmp.Sub(&c.sum, c.tmp.Lsh(&c.tmp, 64)).Uint64(), upper<<8|int64(scale+1)
		return
	}
	size := 3 + (c.sum.BitLen()+7)/8
	form := slices.Grow(c.bytes[:0], size)[:size]
	binary.LittleEndian.PutUint16(form, uint16(scale))
	form[2] = byte(c.sum.Sign()) >> 7
	c.sum.FillBytes(form[3:])
	c.bytes, t.lo, t.hi = form, uint64(c.store.Store(ref, form)), stored
}

// add adds any number, which was parsed from text.
func (c *calculator) add(t *total, n number, text []byte) {
	c.setTerm(n, text)
	scale := c.load(t)
	if shift := scale - int(n.scale); shift > 0 {
		c.shift(&c.term, shift)
	} else if shift < 0 {
		c.shift(&c.sum, -shift)
	}
	c.sum.Add(&c.sum, &c.term)
	c.save(t, max(scale, int(n.scale)))
}

// shift multiplies x by a power of ten.
func (c *calculator) shift(x *big.Int, places int) {
	x.Set(c.tmp.Mul(x, &bigPowers()[places]))
}

func (c *calculator) setTerm(n number, text []byte) {
	c.term.SetUint64(n.digits)
	if n.wide {
		c.term.SetUint64(0)
		for rest := significant(text); len(rest) > 0; {
			var digits uint64
			places := 0
			for ; len(rest) > 0 && places < 19; rest = rest[1:] {
				if rest[0] != '.' {
					digits, places = 10*digits+uint64(rest[0]-'0'), places+1
				}
			}
			c.shift(&c.term, places)
			c.term.Add(&c.term, c.tmp.SetUint64(digits))
		}
	}
	if n.negative {
		c.term.Neg(&c.term)
	}
}

// format calls emit with a total's text. A total that is too large to be a value
// comes as several terms, so that only a final result can overflow.
func (c *calculator) format(t *total, emit func(text []byte) error) error {
	if n, ok := t.narrow(); ok {
		c.bytes = c.bytes[:0]
		if n.negative {
			c.bytes = append(c.bytes, '-')
		}
		c.bytes = placePoint(strconv.AppendUint(c.bytes, n.digits, 10), int(n.scale))
		return emit(c.bytes)
	}
	scale := c.load(t)
	for c.tooLarge(scale) {
		c.term.Mul(&bigPowers()[maxPlaces+scale-1], big.NewInt(9*int64(c.sum.Sign())))
		c.sum.Sub(&c.sum, &c.term)
		if err := emit(c.text(&c.term, scale)); err != nil {
			return err
		}
	}
	return emit(c.text(&c.sum, scale))
}

func (c *calculator) tooLarge(scale int) bool {
	return c.sum.CmpAbs(&bigPowers()[maxPlaces+scale]) >= 0
}

func (c *calculator) text(x *big.Int, scale int) []byte {
	if x.IsInt64() {
		c.bytes = strconv.AppendInt(c.bytes[:0], x.Int64(), 10)
	} else {
		c.bytes = x.Append(c.bytes[:0], 10)
	}
	c.bytes = placePoint(c.bytes, scale)
	return c.bytes
}

// placePoint divides the text of an integer by 10^scale.
func placePoint(text []byte, scale int) []byte {
	if scale == 0 {
		return text
	}
	_, digits := cutSign(text)
	start := len(text) - len(digits)
	for len(text)-start <= scale {
		text = slices.Insert(text, start, '0')
	}
	return slices.Insert(text, len(text)-scale, '.')
}
