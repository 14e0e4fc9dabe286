package topology

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/watershed-hpc/watershed/jobs/internal/jobfile"
	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/format"
)

// inputKeys are the keys of a read that are the engine's, not the format's.
type inputKeys struct {
	Splits  string `option:"splits" choices:"even,on-demand,files" doc:"How input is shared out: even (by bytes, in order), on-demand, or files (never cut a file). Default even, but on-demand if a file cannot be cut, or if Python functions take the records and a shuffle follows."`
	SkipBad int    `option:"skip_bad" doc:"How many bad records to set aside before failing."`
}

// ReadOptions describes the keys that a stream with read may have.
func ReadOptions() []streams.Option {
	return slices.Concat(streams.Options(format.ReadOptions{}), streams.Options(inputKeys{}), streams.Options(followKey{}))
}

// WriteOptions describes the keys that a stream with write may have.
func WriteOptions() []streams.Option {
	return slices.Concat(streams.Options(format.WriteOptions{}), streams.Options(Layout{}), streams.Options(liveKey{}))
}

var (
	readKeys  = jobfile.OptionNames(ReadOptions())
	writeKeys = jobfile.OptionNames(WriteOptions())
)

// An endReader reads the keys of a stream's read and write.
type endReader struct {
	*jobfile.File
	formats map[string]string // see Source
}

func (e endReader) readFiles(s *streamDecl, t *jobfile.Table) {
	forRead, forWrite := t, t
	if n := t.Get("write"); n.Usable() {
		if name, ok := e.path("write", n); ok {
			s.Write, s.writeAt = &Write{Path: name}, n.At
		}
	}
	if t.Get("read") != nil {
		e.readPatterns(s, t.Get("read"))
		name := e.readFormat(s, t)
		if byName := s.edition.readFormat(s.Read.Patterns); t.Get("write") != nil && convertsParquet(byName, name) {
			forRead, forWrite = splitKeys(t, format.TraitsOf(byName), format.TraitsOf(name))
			name = byName
		} else if t.Get("write") != nil {
			forRead, forWrite = shareKeys(t, name, s)
		}
		e.readInput(s, name, forRead)
	}
	if t.Get("write") != nil {
		e.readOutput(s, forWrite)
	}
}

// readFormat is the format of a read, or "" until its files have been listed.
func (e endReader) readFormat(s *streamDecl, t *jobfile.Table) string {
	if n := t.Get("format"); n != nil {
		name, _ := n.Text()
		return cmp.Or(name, "lines")
	}
	name := s.edition.readFormat(s.Read.Patterns)
	s.Read.ByEnding = name == ""
	return cmp.Or(name, e.formats[s.Name])
}

// convertsParquet reports whether a format cannot be that of an input whose name says another.
func convertsParquet(byName, named string) bool {
	return byName != "" && byName != "lines" && (byName == "parquet") != (named == "parquet") && !format.TraitsOf(named).NamesOnly
}

// splitKeys is shareKeys where format describes only the output.
func splitKeys(t *jobfile.Table, in, out format.Traits) (forRead, forWrite *jobfile.Table) {
	forRead, forWrite = t.Without("format").Without("compress"), t
	for _, key := range []string{"separator", "escapes"} {
		if in.Takes(key) {
			forWrite = forWrite.Without(key)
		} else if out.Takes(key) {
			forRead = forRead.Without(key)
		}
	}
	if !out.Takes("columns") {
		forWrite = forWrite.Without("columns")
	}
	return forRead, forWrite
}

// shareKeys serves a stream that both reads and writes. format describes the
// input, and the output too unless its name says otherwise; compress describes
// the output; the other keys go to each end whose format takes them.
func shareKeys(t *jobfile.Table, input string, s *streamDecl) (forRead, forWrite *jobfile.Table) {
	forRead, forWrite = t.Without("compress"), t
	if s.Write == nil {
		return forRead, &jobfile.Table{}
	}
	var probe format.WriteOptions
	s.edition.nameWrite(&probe, s.Write.Path)
	single, _ := probe.Settle(s.Write.Path)
	in, out, named := format.TraitsOf(input), format.TraitsOf(probe.Format), t.Get("format") != nil
	if named && (single || in.NamesOnly || !in.Text && s.Write.Path == "-") {
		forWrite = t.Without("format")
	} else if named {
		out = in
	}
	for _, key := range []string{"columns", "separator"} {
		switch {
		case input != "" && !in.Takes(key):
			forRead = forRead.Without(key)
		case !out.Takes(key), key == "separator" && forWrite.Get("format") == nil:
			forWrite = forWrite.Without(key)
		}
	}
	if writesLines := probe.Format == "lines" && (forWrite.Get("format") == nil || input == "lines"); input != "" && !in.Takes("escapes") {
		forRead = forRead.Without("escapes")
	} else if !writesLines {
		forWrite = forWrite.Without("escapes")
	}
	return forRead, forWrite
}

func (e endReader) readPatterns(s *streamDecl, n *jobfile.Node) {
	r := &Read{}
	s.Read = r
	e.Structure(n)
	if len(n.Items()) == 0 {
		e.Fail(n.At, "read: the list names no input")
	}
	for _, item := range n.Items() {
		if pattern, ok := e.path("read", item); pattern == "-" {
			e.Fail(item.At, `read: "-" is not an input; name a file, or /dev/stdin for a job in one process`)
		} else if ok {
			r.Patterns = append(r.Patterns, pattern)
		}
	}
}

func (e endReader) readInput(s *streamDecl, formatName string, t *jobfile.Table) {
	r := s.Read
	var keys inputKeys
	if e.Bind(t, s.at, &keys) && keys.SkipBad < 0 {
		e.Fail(t.Get("skip_bad").At, "skip_bad: want 0 or more, not %d", keys.SkipBad)
	}
	r.Splits, r.SkipBad = keys.Splits, keys.SkipBad
	if e.Bind(t, s.at, &r.Options) && formatName != "" {
		if formatName != "lines" {
			r.Options.Format = formatName
		}
		s.edition.completeRead(&r.Options)
		e.Report(t, s.at, r.Options.Check())
	}
}

var (
	windowsPath      = regexp.MustCompile(`^[A-Za-z]:\\|^\\\\\w`)
	windowsSeparator = regexp.MustCompile(`[\w.]\\\w`)
)

// path reads the name of an input or output.
func (e endReader) path(key string, n *jobfile.Node) (string, bool) {
	name, ok := e.Word(key, n)
	switch {
	case !ok:
		return "", false
	case strings.TrimSpace(name) == "":
		e.Fail(n.At, "%s: the path is empty", key)
		return "", false
	case strings.ContainsFunc(name, unicode.IsControl):
		e.Fail(n.At, `%s: the path %q has a control character, as a backslash between double quotes makes; separate folders with /`, key, jobfile.Clip(name))
		return "", false
	case windowsPath.MatchString(name):
		e.Fail(n.At, "%s: %s is a Windows path; name the place as this system sees it, with / in place of each backslash", key, jobfile.Clip(name))
		return "", false
	case windowsSeparator.MatchString(name):
		e.Warn(n.At, "%s: the backslash in %s does not separate folders; / does", key, jobfile.Clip(name))
	}
	if name == "~" || strings.HasPrefix(name, "~/") { // no shell expands it in a job file
		home, found := e.Env("HOME", n.At)
		return home + name[1:], found
	}
	return name, true
}
