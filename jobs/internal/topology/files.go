package topology

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/format"
)

// inputKeys are the keys of a read that are the engine's, not the format's.
type inputKeys struct {
	Splits  string `option:"splits" choices:"even,on-demand,files" doc:"How input is shared out: even (by bytes, in order), on-demand, or files (never cut a file). Default even if every file can be cut, else on-demand."`
	SkipBad int    `option:"skip_bad" doc:"How many bad records to set aside before failing."`
}

// ReadOptions describes the keys that a stream with read may have.
func ReadOptions() []streams.Option {
	return slices.Concat(streams.Options(format.ReadOptions{}), streams.Options(inputKeys{}), streams.Options(followKey{}))
}

// WriteOptions describes the keys that a stream with write may have.
func WriteOptions() []streams.Option {
	return append(streams.Options(format.WriteOptions{}), streams.Options(liveKey{})...)
}

var (
	readKeys  = optionNames(ReadOptions())
	writeKeys = optionNames(WriteOptions())
)

func (c *checker) readFiles(s *streamDecl, t *table) {
	forRead, forWrite := t, t
	if n := t.get("write"); n.usable() {
		if name, ok := c.path("write", n); ok {
			s.Write, s.writeAt = &Write{Path: name}, n.at
		}
	}
	if t.get("read") != nil && t.get("write") != nil {
		forRead, forWrite = shareKeys(t, s.Write)
	}
	if t.get("read") != nil {
		c.readInput(s, forRead)
	}
	var options format.WriteOptions
	if t.get("write") != nil && c.bind(forWrite, s.at, &options) && s.Write != nil {
		var problems []streams.OptionError
		s.Write.Single, problems = options.Settle(s.Write.Path)
		s.Write.Options = options
		c.report(forWrite, s.writeAt, problems)
	}
}

// shareKeys serves a stream that both reads and writes. format describes the
// input, and the output too unless its name says otherwise; compress describes
// the output; the other keys go to each end whose format takes them.
func shareKeys(t *table, w *Write) (forRead, forWrite *table) {
	forRead, forWrite = t.without("compress"), t
	if t.get("format") == nil {
		return forRead.without("columns", "separator"), forWrite
	}
	in, _ := t.get("format").text()
	var probe format.WriteOptions
	if w == nil {
		return forRead, &table{}
	}
	out := in
	if single, _ := probe.Settle(w.Path); single || in == "paths" || in == "records" && w.Path == "-" {
		out, forWrite = probe.Format, t.without("format")
	}
	for key, formats := range map[string][]string{"columns": {"csv", "jsonl"}, "separator": {"csv"}} {
		switch {
		case !slices.Contains(formats, in):
			forRead = forRead.without(key)
		case !slices.Contains(formats, out), key == "separator" && forWrite.get("format") == nil:
			forWrite = forWrite.without(key)
		}
	}
	return forRead, forWrite
}

func (c *checker) readInput(s *streamDecl, t *table) {
	r, n := &Read{}, t.get("read")
	s.Read = r
	c.structure(n)
	if len(n.items()) == 0 {
		c.fail(n.at, "read: the list names no input")
	}
	for _, item := range n.items() {
		if pattern, ok := c.path("read", item); pattern == "-" {
			c.fail(item.at, `read: "-" is not an input; name a file, or /dev/stdin for a job in one process`)
		} else if ok {
			r.Patterns = append(r.Patterns, pattern)
		}
	}
	var keys inputKeys
	if c.bind(t, s.at, &keys) && keys.SkipBad < 0 {
		c.fail(t.get("skip_bad").at, "skip_bad: want 0 or more, not %d", keys.SkipBad)
	}
	r.Splits, r.SkipBad = keys.Splits, keys.SkipBad
	if c.bind(t, s.at, &r.Options) {
		c.report(t, s.at, r.Options.Check())
	}
}

var (
	windowsPath      = regexp.MustCompile(`^[A-Za-z]:\\|^\\\\\w`)
	windowsSeparator = regexp.MustCompile(`[\w.]\\\w`)
)

// path reads the name of an input or output.
func (c *checker) path(key string, n *node) (string, bool) {
	name, ok := c.word(key, n)
	switch {
	case !ok:
		return "", false
	case strings.TrimSpace(name) == "":
		c.fail(n.at, "%s: the path is empty", key)
		return "", false
	case strings.ContainsFunc(name, unicode.IsControl):
		c.fail(n.at, `%s: the path %q has a control character, as a backslash between double quotes makes; separate folders with /`, key, clip(name))
		return "", false
	case windowsPath.MatchString(name):
		c.fail(n.at, "%s: %s is a Windows path; name the place as this system sees it, with / in place of each backslash", key, clip(name))
		return "", false
	case windowsSeparator.MatchString(name):
		c.warn(n.at, "%s: the backslash in %s does not separate folders; / does", key, clip(name))
	}
	if name == "~" || strings.HasPrefix(name, "~/") { // no shell sees a job file
		home, found := c.lookUp("env.HOME", n.at).text()
		return home + name[1:], found
	}
	return name, true
}

// checkWrites refuses outputs that are, or hold, one another.
func (c *checker) checkWrites() {
	written, holds := map[string]*streamDecl{}, map[string]*streamDecl{}
	for _, s := range c.streams {
		if s.Write == nil {
			continue
		}
		name := c.spelling(s.Write.Path)
		if other := written[name]; other != nil {
			c.fail(s.writeAt, "stream %q writes to %s too; give each its own place, or feed both into one filter", other.Name, clip(s.Write.Path))
			continue
		}
		other := holds[name]
		for dir := path.Dir(name); len(dir) > 1 && len(dir) < 1<<12; dir = path.Dir(dir) {
			if holds[dir] = s; written[dir] != nil {
				other = written[dir]
			}
		}
		if other != nil {
			c.fail(s.writeAt, "%s and %s, which stream %q writes, lie one inside the other; put them side by side", clip(s.Write.Path), clip(other.Write.Path), other.Name)
		}
		written[name] = s
	}
}

// spelling is the same for names that plainly mean the same place.
func (c *checker) spelling(name string) string {
	switch name = strings.TrimPrefix(name, "file://"); {
	case name == "-":
		return name
	case strings.Contains(name, "://"):
		return path.Clean(name)
	}
	return absolute(c.src.WorkDir, name)
}
