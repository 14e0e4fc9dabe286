package python

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// marshal.loads takes under a third of the time of json.loads, so JSON goes to the worker
// in version 4 of that format. A parcel with anything unusual goes as it is, and
// Python's own parser decides what that means.

const (
	remembered = 0x80 // in a kind: the value gets the next number, by which 'r' repeats it
	deepestRow = 100

	ones, highs = 0x0101010101010101, 0x8080808080808080
)

// A marshaller turns one JSON array into what json.loads would make of it.
type marshaller struct {
	text, out []byte
	at        int
	numbered  uint32
	keys      [256]knownKey
}

// A knownKey is shared by all dicts, so that Python makes and hashes it once.
type knownKey struct {
	quoted []byte
	number uint32
}

// marshalJSON reuses the memory of dst. Its first byte tells the result from JSON.
func marshalJSON(dst, array []byte) (_ []byte, ok bool) {
	m := marshaller{text: array, out: dst[:0], numbered: 1}
	if ok = m.next() == '[' && m.value(0) && m.next() == 0 && m.at == len(array); ok {
		m.out[0] |= remembered
	}
	return m.out, ok
}

// next passes over white space, and gives the byte after it, or 0.
func (m *marshaller) next() byte {
	for ; m.at < len(m.text); m.at++ {
		if c := m.text[m.at]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (m *marshaller) skip(c byte) bool {
	if m.next() != c {
		return false
	}
	m.at++
	return true
}

func (m *marshaller) put(kind byte, n uint32) {
	m.out = binary.LittleEndian.AppendUint32(append(m.out, kind), n)
}

func (m *marshaller) value(depth int) bool {
	switch m.next() {
	case '"':
		return m.string()
	case '{':
		return depth < deepestRow && m.dict(depth+1)
	case '[':
		return depth < deepestRow && m.list(depth+1)
	case 'n':
		return m.word("null", 'N')
	case 't':
		return m.word("true", 'T')
	case 'f':
		return m.word("false", 'F')
	}
	return m.number()
}

func (m *marshaller) word(text string, kind byte) bool {
	rest := m.text[m.at:]
	m.at, m.out = m.at+min(len(text), len(rest)), append(m.out, kind)
	return len(rest) >= len(text) && string(rest[:len(text)]) == text
}

func (m *marshaller) list(depth int) bool {
	m.at++
	m.put('[', 0)
	start, n := len(m.out), uint32(0)
	for ; !m.skip(']'); n++ {
		if n > 0 && !m.skip(',') || !m.value(depth) {
			return false
		}
	}
	binary.LittleEndian.PutUint32(m.out[start-4:], n)
	return true
}

func (m *marshaller) dict(depth int) bool {
	m.at, m.out = m.at+1, append(m.out, '{')
	for first := true; !m.skip('}'); first = false {
		if !first && !m.skip(',') || m.next() != '"' || !m.key() || !m.skip(':') || !m.value(depth) {
			return false
		}
	}
	m.out = append(m.out, '0')
	return true
}

func (m *marshaller) key() bool {
	rest, hash := m.text[m.at:], byte(0)
	for _, c := range rest[1:] {
		if c == '"' {
			break
		}
		hash = hash*31 + c
	}
	known, from, kind := &m.keys[hash], m.at, len(m.out)
	if known.quoted != nil && bytes.HasPrefix(rest, known.quoted) {
		m.at += len(known.quoted)
		m.put('r', known.number)
		return true
	}
	if !m.string() {
		return false
	}
	m.out[kind] |= remembered
	*known = knownKey{m.text[from:m.at], m.numbered}
	m.numbered++
	return true
}

func (m *marshaller) string() bool {
	m.put('a', 0)
	// No string is longer than its JSON.
	text, at, start := m.text, m.at+1, len(m.out)
	out, n, wide := slices.Grow(m.out, len(text)-at), start, false
	for out = out[:cap(out)]; ; {
		plain, metWide := copyPlain(out[n:n+len(text)-at], text[at:])
		at, n, wide = at+plain, n+plain, wide || metWide
		if at == len(text) || text[at] < ' ' {
			return false
		}
		switch c := text[at]; c {
		case '"':
			m.at, m.out = at+1, out[:n]
			binary.LittleEndian.PutUint32(out[start-4:], uint32(n-start))
			if !wide {
				return true
			}
			out[start-5] = 'u'
			return utf8.Valid(out[start:n])
		case '\\':
			r, size := unescape(text[at:])
			if size == 0 {
				return false
			}
			at, n, wide = at+size, n+utf8.EncodeRune(out[n:], r), wide || r >= utf8.RuneSelf
		default:
			out[n] = c
			at, n, wide = at+1, n+1, wide || c >= utf8.RuneSelf
		}
	}
}

// copyPlainWords copies the bytes before a quote, a backslash or a control character, as far
// as there are whole words, and may copy the rest of the last. wide is set if any is not ASCII.
func copyPlainWords(dst, text []byte) (n int, wide bool) {
	var all uint64
	for ; n+8 <= len(text); n += 8 {
		w := binary.LittleEndian.Uint64(text[n:])
		binary.LittleEndian.PutUint64(dst[n:], w)
		all |= w
		// With its second bit turned, a quote is the one byte that joins the control characters.
		if stops := ((w ^ ones*2 - ones*'!') | (w ^ ones*'\\' - ones)) &^ w & highs; stops != 0 {
			return n + bits.TrailingZeros64(stops)/8, all&highs != 0
		}
	}
	return n, all&highs != 0
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'n': '\n', 'r': '\r', 't': '\t', 'b': '\b', 'f': '\f'}

// unescape gives a size of 0 for a wrong escape, and for half a surrogate pair.
func unescape(text []byte) (r rune, size int) {
	if len(text) > 1 && unescaped[text[1]] != 0 {
		return rune(unescaped[text[1]]), 2
	}
	if r = codeUnit(text); r < 0 {
		return 0, 0
	} else if !utf16.IsSurrogate(r) {
		return r, 6
	}
	if r = utf16.DecodeRune(r, codeUnit(text[6:])); r == utf8.RuneError {
		return 0, 0
	}
	return r, 12
}

// codeUnit reads \uXXXX, or gives -1.
func codeUnit(text []byte) rune {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	unit, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	if err != nil {
		return -1
	}
	return rune(unit)
}

// accept takes the next byte if it is either of two.
func (m *marshaller) accept(a, b byte) bool {
	if m.at == len(m.text) || m.text[m.at] != a && m.text[m.at] != b {
		return false
	}
	m.at++
	return true
}

func (m *marshaller) digits() bool {
	from := m.at
	for m.at < len(m.text) && m.text[m.at]-'0' <= 9 {
		m.at++
	}
	return m.at > from
}

func (m *marshaller) number() bool {
	from := m.at
	m.accept('-', '-')
	ok := m.accept('0', '0') || m.digits()
	whole := m.at
	if m.accept('.', '.') {
		ok = m.digits() && ok
	}
	if m.accept('e', 'E') {
		m.accept('+', '-')
		ok = m.digits() && ok
	}
	if m.at > whole {
		x, err := strconv.ParseFloat(string(m.text[from:m.at]), 64)
		m.out = binary.LittleEndian.AppendUint64(append(m.out, 'g'), math.Float64bits(x))
		return ok && err == nil
	}
	n, err := strconv.ParseInt(string(m.text[from:m.at]), 10, 64)
	m.integer(n)
	return ok && err == nil
}

// integer writes a large one as appendLong reads it.
func (m *marshaller) integer(n int64) {
	if n == int64(int32(n)) {
		m.put('i', uint32(n))
		return
	}
	size, sign := uint64(n), 1
	if n < 0 {
		size, sign = -size, -1
	}
	for m.put('l', uint32(sign*((bits.Len64(size)+14)/15))); size > 0; size >>= 15 {
		m.out = binary.LittleEndian.AppendUint16(m.out, uint16(size&(1<<15-1)))
	}
}
