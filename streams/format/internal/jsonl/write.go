package jsonl

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/watershed-hpc/watershed/streams"
)

// An Encoder makes JSON objects of tab-separated fields. Dotted names nest.
type Encoder struct {
	steps  []step
	tail   []byte
	check  *Extractor // without columns
	fields [][]byte
	field  []byte
}

// A step is a field with the keys and punctuation before it.
type step struct {
	before []byte
	field  int
}

// NewEncoder returns an Encoder for lines with these columns. With none, lines
// must be JSON already.
func NewEncoder(columns []string) (*Encoder, error) {
	if len(columns) == 0 {
		return &Encoder{check: NewExtractor(nil)}, nil
	}
	root := &node{}
	for i, column := range columns {
		if j := slices.IndexFunc(columns, func(c string) bool { return strings.HasPrefix(c, column+".") }); j >= 0 {
			return nil, fmt.Errorf("%q cannot be a value and also hold %q", column, columns[j])
		}
		n := root
		for name := range strings.SplitSeq(column, ".") {
			n = n.child(name)
		}
		n.slot = i
	}
	e := &Encoder{}
	e.plan(root)
	return e, nil
}

func (e *Encoder) plan(n *node) {
	if n.children == nil {
		e.steps, e.tail = append(e.steps, step{e.tail, n.slot}), nil
		return
	}
	mark := byte('{')
	for _, c := range n.children {
		e.tail, mark = append(appendQuoted(append(e.tail, mark), []byte(c.name)), ':'), ','
		e.plan(c)
	}
	e.tail = append(e.tail, '}')
}

// Append appends a line, which has a field for each column, as a line of JSON.
func (e *Encoder) Append(dst, line []byte) ([]byte, error) {
	if e.check != nil {
		if err := e.check.Scan(line); err != nil {
			return dst, fmt.Errorf("%w (set columns to make objects of tab-separated fields)", err)
		}
		return append(append(dst, line...), '\n'), nil
	}
	e.fields = e.fields[:0]
	for field := range bytes.SplitSeq(line, []byte{'\t'}) {
		e.fields = append(e.fields, field)
	}
	for _, s := range e.steps {
		dst = append(dst, s.before...)
		if field := e.fields[s.field]; isNumber(field) {
			dst = append(dst, field...)
		} else {
			e.field = streams.AppendUnescaped(e.field[:0], field)
			dst = appendQuoted(dst, e.field)
		}
	}
	return append(append(dst, e.tail...), '\n'), nil
}

// isNumber says whether text can be written as a number with nothing lost,
// even for a reader that has only float64.
func isNumber(text []byte) bool {
	if numberEnd(text, 0) != len(text) || string(text) == "-0" {
		return false
	}
	power := bytes.IndexAny(text, "eE")
	if power < 0 && len(text) <= 15 {
		return true
	}
	if power >= 0 && text[power+1] != '+' && text[power+1] != '-' {
		return false // 12e345 is more often a name or a hash
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil || power < 0 && bytes.IndexByte(text, '.') < 0 && (f > 1<<53 || f < -1<<53) {
		return false
	}
	var shortest, a, b [32]byte
	return bytes.Equal(significant(a[:0], text), significant(b[:0], strconv.AppendFloat(shortest[:0], f, 'e', -1, 64)))
}

// significant appends a number's digits, without the zeros at either end.
func significant(dst, number []byte) []byte {
	for _, c := range number {
		if c|0x20 == 'e' {
			break
		}
		if c-'0' <= 9 {
			dst = append(dst, c)
		}
	}
	return bytes.Trim(dst, "0")
}

var escapes = [256]byte{'"': '"', '\\': '\\', '\n': 'n', '\r': 'r', '\t': 't'}

func appendQuoted(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for _, c := range text {
		switch {
		case escapes[c] != 0:
			dst = append(dst, '\\', escapes[c])
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}
