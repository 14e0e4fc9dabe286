package topology

import (
	"cmp"
	"strconv"
	"strings"
)

// applySets puts the values of --set into the tree. Nothing is substituted in
// them: the shell has had its turn.
func (c *checker) applySets(root *table) {
	for _, flag := range c.src.Sets {
		at := place{flag: cmp.Or(flag, `""`)}
		key, value, ok := strings.Cut(flag, "=")
		if key = strings.TrimSpace(key); !ok || key == "" {
			c.fail(at, "want KEY=VALUE, such as input=data.txt or filters.add.instances=4")
			continue
		}
		path := strings.Split(key, ".")
		if len(path) == 1 {
			path = []string{"params", key}
		}
		n := &node{at: at, value: flagText(value)}
		switch path[0] {
		case "params":
			c.setParam(root.section("params"), strings.Join(path[1:], "."), n)
		case "filters", "streams":
			c.setKey(root.section(path[0]), path, n)
		default:
			c.unknown(at, "section", path[0], sections)
		}
	}
}

// setParam keeps the text as it is, unless the parameter's default is a list.
func (c *checker) setParam(params *table, name string, n *node) {
	old := params.get(name)
	switch {
	case old == nil && c.unsure:
	case old == nil && len(params.keys) == 0:
		c.fail(n.at, "unknown parameter %q (the job file has no [params])", clip(name))
	case old == nil:
		c.unknown(n.at, "parameter", name, params.keys)
	default:
		if _, isList := old.value.([]*node); isList {
			if c.structure(n); n.usable() {
				n.value = (&node{at: n.at, value: n.value}).items()
			}
		}
		params.set(name, n)
	}
}

// setKey sets the key at a path such as streams.pairs.encoders.1.level.
func (c *checker) setKey(section *table, path []string, n *node) {
	kind, name := strings.TrimSuffix(path[0], "s"), path[1]
	if len(path) == 2 {
		if c.structure(n); n.table() != nil {
			section.set(name, n)
		} else if n.usable() {
			c.fail(n.at, "name a key of the %s, as in %s.%s.KEY=VALUE, or give it a whole inline table", kind, path[0], clip(name))
		}
		return
	}
	parent := section.get(name)
	if parent == nil && !c.unsure {
		c.unknown(n.at, kind, name, section.keys)
	}
	if parent.table() == nil {
		return
	}
	for i := 2; i < len(path); i++ {
		if parent = c.child(parent, path, i, n.at); parent == nil {
			return
		}
		if i == len(path)-1 {
			*parent = *n
		} else if !c.open(parent, path[:i+1], n.at) {
			return
		}
	}
}

// child finds or adds the part of a table or list that path[i] names.
func (c *checker) child(parent *node, path []string, i int, at place) *node {
	if t := parent.table(); t != nil {
		if t.get(path[i]) == nil {
			if i < len(path)-1 {
				c.fail(at, "the job file has no %s", clip(strings.Join(path[:i+1], ".")))
				return nil
			}
			t.set(path[i], &node{})
		}
		return t.get(path[i])
	}
	list := parent.items()
	index, err := strconv.Atoi(path[i])
	if err != nil || index < 0 || index >= len(list) {
		c.fail(at, "%s is a list of %d, counted from 0, so it has no item %q", clip(strings.Join(path[:i], ".")), len(list), clip(path[i]))
		return nil
	}
	return list[index]
}

// open makes n a table or a list, so that a path can go on into it. The name of
// a policy, an encoder or a decoder is short for a table.
func (c *checker) open(n *node, path []string, at place) bool {
	c.structure(n)
	switch n.value.(type) {
	case nil:
		return false
	case *table, []*node:
		return true
	}
	short := &node{at: n.at, value: n.value}
	stack := path[2] == "encoders" || path[2] == "decoders"
	switch {
	case path[0] == "streams" && stack && len(path) == 3:
		n.value = []*node{short}
	case path[0] == "streams" && (stack && len(path) == 4 || path[2] == "policy" && len(path) == 3):
		t := &table{}
		t.set("use", short)
		n.value = t
	default:
		c.fail(at, "%s is neither a table nor a list", clip(strings.Join(path, ".")))
		return false
	}
	return true
}

// structure reads the text of a --set as TOML if it looks like a list or a
// table. It is called only for keys that take one.
func (c *checker) structure(n *node) {
	if n == nil {
		return
	}
	flag, _ := n.value.(flagText)
	text := strings.TrimSpace(string(flag))
	if text == "" {
		return
	}
	ends := text[:1] + text[len(text)-1:]
	// Patterns such as [ab]*.txt and {a,b} are plain text.
	if ends != "[]" && !strings.HasPrefix(text, `["`) && (ends != "{}" || !strings.Contains(text, "=")) {
		return
	}
	t, problem := decode("value = " + text)
	if problem != nil || len(t.keys) != 1 {
		c.fail(n.at, `this is not a TOML list or inline table; keep its quotes from the shell, as in --set 'KEY=["a", "b"]'`)
		n.value = nil
		return
	}
	n.value = t.get("value").value
	at := n.at
	n.walk(func(n *node) { n.at = at })
}
