// Package picture draws a small directed graph, as DOT or as SVG.
package picture

import (
	"fmt"
	"strings"
	"unicode"
)

// A Shape says what a node stands for.
type Shape int

// The shapes.
const (
	Box  Shape = iota // something that runs
	File              // an input or an output
	Tag               // the label of a stream, through which its edges pass
)

// A Graph has no cycles but those that a Back edge closes.
type Graph struct {
	Title string
	Nodes []*Node
	Edges []Edge
}

// A Node is a few lines of text, of which the first is its heading.
type Node struct {
	Name  string // of the filter or stream that it shows, if any
	Shape Shape
	Lines []string
	Hot   bool // it is to stand out
}

// An Edge joins two nodes of its graph.
type Edge struct {
	From, To *Node
	Back     bool
}

// Add adds a node, with those of the lines that are not empty.
func (g *Graph) Add(shape Shape, name string, lines ...string) *Node {
	n := &Node{Name: name, Shape: shape}
	for _, line := range lines {
		if line != "" {
			n.Lines = append(n.Lines, line)
		}
	}
	g.Nodes = append(g.Nodes, n)
	return n
}

// Join adds an edge.
func (g *Graph) Join(from, to *Node, back bool) { g.Edges = append(g.Edges, Edge{from, to, back}) }

const longestLine = 44

// printable replaces what neither XML nor DOT can hold.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

// shown is a line as it is drawn. A long one loses its middle.
func shown(line string) string {
	runes := []rune(printable(line))
	if len(runes) <= longestLine {
		return string(runes)
	}
	return string(runes[:longestLine/2-1]) + "…" + string(runes[len(runes)-longestLine/2:])
}

// Graphviz reads entities in any label.
var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

var dotShapes = [...]string{
	Box:  `shape=box, style="rounded,filled", fillcolor="#e8f0fb"`,
	File: `shape=note`,
	Tag:  `shape=plaintext, fontsize=11`,
}

// DOT is the graph in the language of Graphviz.
func (g *Graph) DOT() string {
	var b strings.Builder
	fmt.Fprintf(&b, "digraph job {\n  label=\"%s\"; labelloc=t; fontname=Helvetica\n  node [fontname=Helvetica]\n", dotEscapes.Replace(printable(g.Title)))
	ids := map[*Node]int{}
	for id, n := range g.Nodes {
		var lines []string
		for _, line := range n.Lines {
			lines = append(lines, dotEscapes.Replace(shown(line)))
		}
		ids[n] = id
		fmt.Fprintf(&b, "  n%d [label=\"%s\", %s]\n", id, strings.Join(lines, `\n`), dotShapes[n.Shape])
	}
	for _, e := range g.Edges {
		switch from, to := ids[e.From], ids[e.To]; {
		case e.Back:
			fmt.Fprintf(&b, "  n%d -> n%d [style=dashed, constraint=false]\n", from, to)
		case e.To.Shape == Tag:
			fmt.Fprintf(&b, "  n%d -> n%d [arrowhead=none]\n", from, to)
		default:
			fmt.Fprintf(&b, "  n%d -> n%d\n", from, to)
		}
	}
	return b.String() + "}\n"
}
