package topology

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/watershed-hpc/watershed/streams"
)

// A node is a value of the job file with its place. The value is a TOML scalar,
// a streams.Untyped, a flagText, a []*node or a *table. It is nil once it has a
// finding: the key then counts as given, and nothing more is said about it.
type node struct {
	at    place
	value any
	raw   string // how a number or a date was written, if known
	order int    // among the keys of the file
}

// flagText is the value of a --set, until it is known whether its key takes a
// list or a table.
type flagText string

// usable reports whether the key is given and has no finding.
func (n *node) usable() bool { return n != nil && n.value != nil }

func (n *node) table() *table {
	if n == nil {
		return nil
	}
	t, _ := n.value.(*table)
	return t
}

// items lets a single value stand for a list of one.
func (n *node) items() []*node {
	if list, ok := n.value.([]*node); ok {
		return list
	}
	return []*node{n}
}

// walk visits n and all that it holds.
func (n *node) walk(visit func(*node)) {
	visit(n)
	switch v := n.value.(type) {
	case []*node:
		for _, item := range v {
			item.walk(visit)
		}
	case *table:
		for _, child := range v.all() {
			child.walk(visit)
		}
	}
}

func (n *node) setScope(scope string) {
	n.walk(func(n *node) { n.at.scope = scope })
}

// plain returns the value in the form that streams.Bind takes. ok is false if
// any part of it has a finding.
func (n *node) plain() (value any, ok bool) {
	switch v := n.value.(type) {
	case flagText:
		return streams.Untyped(v), true
	case *table:
		return map[string]any{}, true // no option takes one
	case []*node:
		list := make([]any, len(v))
		for i, item := range v {
			if list[i], ok = item.plain(); !ok {
				return nil, false
			}
		}
		return list, true
	}
	return n.value, n.value != nil
}

// text returns a scalar as the user wrote it.
func (n *node) text() (text string, ok bool) {
	switch v := n.value.(type) {
	case nil, []*node, *table:
		return "", false
	case float64:
		if n.raw != "" { // 1.10 may be a version
			return strings.ReplaceAll(n.raw, "_", ""), true
		}
		return strconv.FormatFloat(v, 'f', -1, 64), true
	case time.Time:
		if n.raw != "" {
			return n.raw, true
		}
		return formatTime(v), true
	}
	return fmt.Sprint(n.value), true
}

// formatTime goes by the zones with which the TOML library marks local values.
func formatTime(t time.Time) string {
	switch t.Location().String() {
	case "date-local":
		return t.Format(time.DateOnly)
	case "time-local":
		return t.Format("15:04:05.999999999")
	case "datetime-local":
		return t.Format("2006-01-02T15:04:05.999999999")
	}
	return t.Format(time.RFC3339Nano)
}

func (n *node) describe() string {
	text, _ := n.text()
	switch n.value.(type) {
	case []*node:
		return "a list"
	case *table:
		return "a table"
	case string, streams.Untyped, flagText:
		return strconv.Quote(clip(text))
	}
	return text
}

// A table keeps its keys in the order of the file.
type table struct {
	keys  []string
	nodes map[string]*node
}

func (t *table) get(key string) *node { return t.nodes[key] }

func (t *table) section(name string) *table { return t.get(name).table() }

func (t *table) set(key string, n *node) {
	if t.nodes == nil {
		t.nodes = map[string]*node{}
	}
	if t.nodes[key] == nil {
		t.keys = append(t.keys, key)
	}
	t.nodes[key] = n
}

func (t *table) all() iter.Seq2[string, *node] {
	return func(yield func(string, *node) bool) {
		for _, key := range t.keys {
			if !yield(key, t.nodes[key]) {
				return
			}
		}
	}
}

// without returns a copy that lacks some keys.
func (t *table) without(keys ...string) *table {
	rest := &table{}
	for key, n := range t.all() {
		if !slices.Contains(keys, key) {
			rest.set(key, n)
		}
	}
	return rest
}

// placeOf returns the place of a key, or else that of its table.
func (t *table) placeOf(key string, table place) place {
	if n := t.get(key); n != nil {
		return n.at
	}
	return table
}
