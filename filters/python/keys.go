package python

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/internal/expression"
	"github.com/watershed-hpc/watershed/filters/internal/rows"
	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/column"
)

// A grouping says what the key of a record is: some items, some members of a row that
// has no columns, or else its first field.
type grouping struct {
	schema  column.Schema
	items   []expression.Item
	members []string
}

var plainName = sync.OnceValue(func() *regexp.Regexp { // Unicode's classes would slow every start
	return regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)
})

func newGrouping(by []string, in filters.Input) (*grouping, error) {
	g := &grouping{schema: in.Schema}
	var problems error
	switch {
	case by == nil && (in.Schema.Columns != nil || in.JSON):
		problems = errors.New("name the columns to group by")
	case in.Schema.Columns == nil && in.JSON && !slices.ContainsFunc(by, func(name string) bool { return !plainName().MatchString(name) }):
		g.members = by
	default:
		for _, source := range by {
			item, err := expression.ParseItem(source, in.Schema)
			if problems = errors.Join(problems, err); err == nil {
				g.items = append(g.items, item)
			}
		}
	}
	if problems != nil {
		return g, streams.OptionError{Option: "by", Err: problems}
	}
	return g, nil
}

// fields are the columns in which the worker gets keys. It may be called on nil.
func (g *grouping) fields() (fields []column.Field) {
	for i := 0; g != nil && i < len(g.items); i++ {
		fields = append(fields, column.Field{Name: strconv.Itoa(i), Type: g.items[i].Type})
	}
	return fields
}

// A keyer gives the keys of one batch at a time.
type keyer struct {
	*grouping
	evaluator *expression.Evaluator
	batch     *streams.Batch
	values    []*column.Vector
}

func (g *grouping) newKeyer() *keyer {
	var exprs []*expression.Expr
	for _, item := range g.items {
		exprs = append(exprs, item.Expr)
	}
	return &keyer{grouping: g, evaluator: expression.NewEvaluator(g.schema, exprs...)}
}

func (k *keyer) load(b *streams.Batch, bad func(int, error) error) (err error) {
	if k.batch = b; k.items != nil {
		k.batch, k.values, err = k.evaluator.Eval(b, bad)
	}
	return err
}

func (k *keyer) appendKey(dst []byte, i int) []byte {
	if k.items == nil && k.members == nil {
		first, _, _ := bytes.Cut(k.batch.At(i).Key, []byte{'\t'})
		return append(dst, first...)
	}
	for _, v := range k.values {
		dst = rows.AppendKey(dst, v, i, false)
	}
	for _, name := range k.members {
		dst = appendValue(dst, member(withoutNote(k.batch.Line(i)), name))
	}
	return dst
}

func (g *grouping) keyOf() func(*streams.Batch) *streams.Batch {
	k, keys := g.newKeyer(), new(streams.Batch)
	var data []byte
	var spans []streams.Span
	return func(b *streams.Batch) *streams.Batch {
		_ = k.load(b, nil) // its consumer will find the bad ones
		data, spans = data[:0], spans[:0]
		for i := range b.Len() {
			start := uint32(len(data))
			data = k.appendKey(data, i)
			spans = append(spans, streams.Span{Start: start, End: uint32(len(data))})
		}
		keys.SetKeys(data, spans, nil)
		return keys
	}
}

func (g *grouping) showKey(one *streams.Batch) string {
	if g.members == nil {
		return expression.ShowKey(g.schema, g.items)(one)
	}
	var parts []string
	for _, name := range g.members {
		parts = append(parts, name+" = "+cmp.Or(string(bytes.TrimSpace(member(withoutNote(one.Line(0)), name))), "null"))
	}
	return strings.Join(parts, ", ")
}

func withoutNote(line []byte) []byte {
	if len(line) > 0 && line[0] == filters.Note {
		_, line, _ = bytes.Cut(line, []byte{'\t'})
	}
	return line
}

// member finds the value of a key of a JSON object, which may have NaN in it. It is nil if there is none.
func member(object []byte, name string) (value []byte) {
	depth, start, wanted := 0, -1, false
	for i := 0; i < len(object); i++ {
		switch c := object[i]; c {
		case '"':
			end := stringEnd(object, i)
			if depth == 1 && start < 0 {
				wanted = string(unquote(object[i:end])) == name
			}
			i = end - 1
		case '{', '[':
			depth++
		case ':':
			if depth == 1 {
				start = i + 1
			}
		case ',', '}', ']':
			if depth == 1 && start >= 0 {
				if wanted {
					value = bytes.TrimSpace(object[start:i]) // of two, Python takes the last
				}
				start = -1
			}
			if c != ',' {
				depth--
			}
		}
	}
	return value
}

// stringEnd is the place after the string that starts at i.
func stringEnd(text []byte, i int) int {
	for {
		quote := bytes.IndexByte(text[i+1:], '"')
		if quote < 0 {
			return len(text)
		}
		i += 1 + quote
		if before := text[:i]; (len(before)-len(bytes.TrimRight(before, `\`)))%2 == 0 {
			return i + 1
		}
	}
}

func unquote(quoted []byte) []byte {
	var text string
	if bytes.IndexByte(quoted, '\\') >= 0 && json.Unmarshal(quoted, &text) == nil && !bytes.ContainsRune([]byte(text), '\uFFFD') {
		return []byte(text)
	}
	return quoted[1:max(len(quoted)-1, 1)]
}

// appendValue gives 1 and 1.0 one key, as a column would, and true and "1" others.
func appendValue(dst, value []byte) []byte {
	switch {
	case len(value) == 0:
		value = []byte("null")
	case value[0] == '"':
		dst, value = append(dst, '"'), unquote(value)
	case bytes.ContainsAny(value, ".eE") || string(value) == "-0":
		if x, err := strconv.ParseFloat(string(value), 64); err == nil && x == math.Trunc(x) {
			value = strconv.AppendFloat(nil, x, 'f', 0, 64)
		} else if err == nil {
			value = strconv.AppendFloat(nil, x, 'e', -1, 64)
		}
		if string(value) == "-0" {
			value = value[1:]
		}
	}
	return rows.AppendText(dst, value)
}
