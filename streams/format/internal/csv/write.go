package csv

import (
	"bytes"

	"github.com/watershed-hpc/watershed/streams"
)

// An Encoder writes rows that read back as the same fields.
type Encoder struct {
	separator byte
	special   [256]bool
	field     []byte
}

// NewEncoder returns an Encoder that puts separator between fields.
func NewEncoder(separator byte) *Encoder {
	e := &Encoder{separator: separator}
	for _, c := range []byte{separator, '"', '\n', '\r', '\t', '\\', 0x1a} {
		e.special[c] = true
	}
	return e
}

// Append appends a line of escaped, tab-separated fields as a row.
func (e *Encoder) Append(dst, line []byte) ([]byte, error) {
	if len(bytes.TrimLeft(line, "\t")) == 0 { // or it would be an empty row
		dst = append(dst, `""`...)
	}
	for field := range bytes.SplitSeq(line, []byte{'\t'}) {
		dst = append(e.appendField(dst, field), e.separator)
	}
	dst[len(dst)-1] = '\n'
	return dst, nil
}

func (e *Encoder) isPlain(field []byte) bool {
	for _, c := range field {
		if e.special[c] {
			return false
		}
	}
	return len(field) == 0 || field[0] != ' ' && field[len(field)-1] != ' '
}

func (e *Encoder) appendField(dst, field []byte) []byte {
	if e.isPlain(field) {
		return append(dst, field...)
	}
	e.field = streams.AppendUnescaped(e.field[:0], field)
	dst = append(dst, '"')
	for _, c := range e.field {
		if dst = append(dst, c); c == '"' {
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}
