package csv

import (
	"bytes"
	"slices"
)

// A state is where the scanner stands before some byte.
type state uint8

const (
	atRow state = iota
	atField
	inText
	inQuotes
	afterQuote // which closes the field, or is the first of two
	inComment
	states
)

// step is the scanner's rule, byte by byte.
func (x Syntax) step(s state, c byte) state {
	isQuote := c == x.Quote && c != 0
	switch {
	case s == inQuotes && isQuote:
		return afterQuote
	case s == inQuotes:
		return inQuotes
	case c == '\n' || c == '\r':
		return atRow
	case s == inComment || s == atRow && c == x.Comment && c != 0:
		return inComment
	case c == x.Separator:
		return atField
	case s != inText && isQuote:
		return inQuotes
	case s <= atField && c == ' ' && x.Trim:
		return atField
	}
	return inText
}

// A reading is one way to understand the bytes so far.
type reading struct {
	state state
	row   int64 // the current row starts here, or earlier
}

// A Tracker finds where rows start in the middle of a file, where a line end
// may be inside quotes. It follows every reading at once. Readings that reach
// the same state merge, as they do at the first ordinary quoted field. One in
// which a row outgrows the limit is dropped: were it the true one, the split
// that holds that row's start would fail the job. Nothing is ever guessed.
type Tracker struct {
	At int64 // the offset of the next byte

	quote    byte
	maxRow   int64
	next     *[states][256]state
	readings []reading
}

// NewTracker starts at an offset: at a row's start if known, else anywhere.
func NewTracker(x Syntax, maxRow int, at int64, known bool) *Tracker {
	t := &Tracker{At: at, quote: x.Quote, maxRow: int64(maxRow), next: new([states][256]state)}
	for s := range states {
		for c := range 256 {
			t.next[s][c] = x.step(s, byte(c))
		}
		if s == atRow || !known && (x.Quote != 0 || s != inQuotes && s != afterQuote) {
			t.readings = append(t.readings, reading{s, at})
		}
	}
	return t
}

// Feed takes the next bytes.
func (t *Tracker) Feed(data []byte) {
	for piece := range slices.Chunk(data, 16<<10) {
		kept := t.readings[:0]
		for _, r := range t.readings {
			r = t.follow(r, piece)
			if i := slices.IndexFunc(kept, func(k reading) bool { return k.state == r.state }); i >= 0 {
				kept[i].row = max(kept[i].row, r.row)
			} else if t.At+int64(len(piece))-r.row <= t.maxRow {
				kept = append(kept, r)
			}
		}
		t.readings = kept
		t.At += int64(len(piece))
	}
}

func (t *Tracker) follow(r reading, piece []byte) reading {
	from := 0
	if t.quote == 0 || bytes.IndexByte(piece, t.quote) < 0 {
		if r.state == inQuotes {
			return r
		}
		from = max(bytes.LastIndexByte(piece, '\n'), 0)
	}
	for i := from; i < len(piece); i++ {
		if r.state = t.next[r.state][piece[i]]; r.state == atRow {
			r.row = t.At + int64(i) + 1
		}
	}
	return r
}

// Readings is the number that are left. With none, a row is over the limit.
func (t *Tracker) Readings() int { return len(t.readings) }

// DoubtsQuotes says whether all that is unknown is if a quote is open.
func (t *Tracker) DoubtsQuotes() bool {
	return len(t.readings) == 2 && (t.readings[0].state == inQuotes || t.readings[1].state == inQuotes)
}

// Reach is the offset before which an open quote would have to close.
func (t *Tracker) Reach() int64 {
	return t.readings[slices.IndexFunc(t.readings, isQuoted)].row + t.maxRow
}

// RuleOutQuotes drops the reading in which a quote is open.
func (t *Tracker) RuleOutQuotes() { t.readings = slices.DeleteFunc(t.readings, isQuoted) }

func isQuoted(r reading) bool { return r.state == inQuotes }

// SkipRow follows the one reading that is left until a row starts. It returns
// the number of bytes used.
func (t *Tracker) SkipRow(data []byte) (n int) {
	r := &t.readings[0]
	for ; n < len(data) && r.state != atRow; n++ {
		r.state = t.next[r.state][data[n]]
	}
	if t.At += int64(n); t.At-r.row > t.maxRow+1 {
		t.readings = nil
	}
	return n
}
