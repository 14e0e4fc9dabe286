package topology

import (
	"maps"
	"slices"
	"strings"
)

// connect reads a stream's from or to. It returns the filter if there is one
// of that name, and the End if its port is known too.
func (c *checker) connect(key string, n *node) (*filterDecl, *End) {
	text, ok := c.word(key, n)
	name, port, hasPort := strings.Cut(text, ".")
	f := c.byName[name]
	if f == nil {
		meant := ""
		if ok && !c.unsure && len(c.findings) <= maxFindings {
			meant = c.unknown(n.at, "filter", name, slices.Sorted(maps.Keys(c.byName)))
		}
		c.excuse(key, c.byName[meant])
		return nil, nil
	}
	if !f.built {
		return f, nil
	}
	kind, ports := "output", f.Spec.Out
	if key == "to" {
		kind, ports = "input", inputNames(f.Spec)
	}
	switch i := slices.Index(ports, port); {
	case len(ports) == 0:
		c.fail(n.at, "%s: filter %q (%s) has no %s", key, name, f.Use, kind)
	case !hasPort && len(ports) == 1:
		return f, &End{f.Filter, 0}
	case !hasPort:
		c.fail(n.at, "%s: filter %q has the %ss %s; name one, as \"%s.%s\"", key, name, kind, strings.Join(ports, ", "), name, ports[0])
	case i < 0:
		c.unknown(n.at, kind+" port", port, ports)
	default:
		return f, &End{f.Filter, i}
	}
	c.excuse(key, f)
	return f, nil
}

// excuse says that a stream's from or to may have been meant for f, or for any
// filter if f is nil.
func (c *checker) excuse(key string, f *filterDecl) {
	candidates := c.filters
	if f != nil {
		candidates = []*filterDecl{f}
	}
	for _, f := range candidates {
		f.mayHaveIn, f.mayHaveOut = f.mayHaveIn || key == "to", f.mayHaveOut || key == "from"
	}
}

// checkPorts finds inputs that would never get a record, and outputs whose
// records would be lost.
func (c *checker) checkPorts() {
	for _, f := range c.filters {
		if !f.built || c.unsure {
			continue
		}
		address := func(port string, ports int) string {
			if ports == 1 {
				return f.Name
			}
			return f.Name + "." + port
		}
		for i, port := range f.Spec.In {
			if !f.mayHaveIn && len(f.into(i)) == 0 {
				c.fail(f.step.at, "no stream feeds its input; add one with to = %q", address(port.Name, len(f.Spec.In)))
			}
		}
		for i, port := range f.Spec.Out {
			if !f.mayHaveOut && !slices.ContainsFunc(f.out, func(s *streamDecl) bool { return s.From != nil && s.From.Port == i }) {
				c.fail(f.step.at, "no stream takes its output; add one with from = %q", address(port, len(f.Spec.Out)))
			}
		}
	}
}

// into lists the streams that feed a port.
func (f *filterDecl) into(port int) []*streamDecl {
	var list []*streamDecl
	for _, s := range f.in {
		if s.To != nil && s.To.Port == port {
			list = append(list, s)
		}
	}
	return list
}

// sortFilters puts producers before their consumers, and reports cycles.
func (c *checker) sortFilters() []*Filter {
	var sorted []*Filter
	var path []*streamDecl // followed upstream
	open, done := map[*filterDecl]int{}, map[*filterDecl]bool{}
	var visit func(f *filterDecl)
	visit = func(f *filterDecl) {
		open[f] = len(path)
		for _, s := range f.in {
			if s.producer == nil || s.Feedback || done[s.producer] {
				continue
			}
			path = append(path, s)
			if start, isOpen := open[s.producer]; isOpen {
				c.failCycle(path[start:])
			} else {
				visit(s.producer)
			}
			path = path[:len(path)-1]
		}
		done[f] = true
		sorted = append(sorted, f.Filter)
	}
	for _, f := range c.filters {
		if !done[f] {
			visit(f)
		}
	}
	return sorted
}

func (c *checker) failCycle(upstream []*streamDecl) {
	names := []string{upstream[0].consumer.Name}
	for _, s := range slices.Backward(upstream) {
		names = append(names, s.consumer.Name)
	}
	c.fail(upstream[0].at, "this stream closes a cycle, %s; if that is meant, set feedback = true on the stream that leads back to its start", clip(strings.Join(names, " -> ")))
}
