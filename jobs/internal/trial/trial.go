// Package trial keeps the first records of every stream of a job, and shows them.
package trial

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"unicode"

	"github.com/watershed-hpc/watershed/jobs/internal/explain"
	"github.com/watershed-hpc/watershed/jobs/internal/report"
	"github.com/watershed-hpc/watershed/jobs/internal/topology"
	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/column"
)

// What is shown of a stream.
const (
	mostRecords = 5
	mostFields  = 12
	mostRunes   = 60 // of a field
	mostInLast  = 160
)

// Samples are safe for use by many goroutines.
type Samples struct {
	mu      sync.Mutex
	streams []*sample // producers first
}

type sample struct {
	name, from, to string
	columns        []string
	types          []string // of the columns, if any is more than text
	keys           string   // of whole JSON objects
	records        int64
	first          [][]string // the fields of each
	keyFields      []int      // how many of those make its key
}

// Begin takes the job, before its outputs are taken away, and forgets any earlier one.
func (s *Samples) Begin(job *topology.Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streams = nil
	place := func(stream *topology.Stream) int {
		if stream.From == nil {
			return -1
		}
		return slices.Index(job.Filters, stream.From.Filter)
	}
	for _, stream := range slices.SortedStableFunc(slices.Values(job.Streams), func(a, b *topology.Stream) int { return place(a) - place(b) }) {
		one := &sample{name: stream.Name, columns: columnsOf(stream)}
		if fields := stream.Routes.Named(); !stream.Routes.Object && slices.ContainsFunc(fields, func(f column.Field) bool { return f.Type.Kind != column.Text }) {
			for _, f := range fields {
				one.types = append(one.types, f.Type.String())
			}
		}
		if stream.Routes.Object {
			one.keys = topology.Columns(stream.Routes)
		}
		one.from, one.to = explain.Ends(stream)
		s.streams = append(s.streams, one)
	}
}

func columnsOf(s *topology.Stream) []string {
	switch {
	case s.Routes.Columns != nil && !s.Routes.Object:
		return s.Routes.Names()
	case s.Read != nil && s.Read.Options.Columns != nil && len(s.Encoders) == 0:
		if s.Read.Options.WithPath {
			return append([]string{"(path)"}, s.Read.Options.Columns...)
		}
		return s.Read.Options.Columns
	case s.Write != nil && len(s.Decoders) == 0:
		return s.Write.Options.Columns
	}
	return nil
}

// Take counts the records of a batch, and keeps the first of their stream.
func (s *Samples) Take(stream string, b *streams.Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	one := s.streams[slices.IndexFunc(s.streams, func(one *sample) bool { return one.name == stream })]
	one.records += int64(b.Len())
	for i := 0; i < b.Len() && len(one.first) < mostRecords; i++ {
		one.keyFields = append(one.keyFields, strings.Count(string(b.At(i).Key), "\t")+1)
		fields := strings.Split(string(b.Line(i)), "\t")
		for j, v := range b.Columns() {
			if len(fields) == len(b.Columns()) && v.IsNull(i) {
				fields[j] = "(null)"
			}
		}
		one.first = append(one.first, fields)
	}
}

// Write shows all streams.
func (s *Samples) Write(w io.Writer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for i, one := range s.streams {
		if i > 0 {
			fmt.Fprintln(table)
		}
		one.write(table)
	}
	return table.Flush()
}

// Empty says that no stream has had a record.
func (s *Samples) Empty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !slices.ContainsFunc(s.streams, func(one *sample) bool { return one.records > 0 })
}

func (s *sample) write(w io.Writer) {
	fmt.Fprintf(w, "stream %q, %s -> %s: %s\n", s.name, printable(s.from, mostInLast), printable(s.to, mostInLast), report.Count(s.records, "record"))
	if s.keys != "" {
		fmt.Fprintln(w, "  whole JSON objects, with", printable(s.keys, mostInLast))
	}
	width := len(s.columns)
	if len(s.first) > 0 {
		width = len(slices.MaxFunc(s.first, func(a, b []string) int { return cmp.Compare(len(a), len(b)) }))
	} else if width == 0 {
		return
	}
	var header []string
	for i := range width {
		name := fmt.Sprintf("f[%d]", i)
		if i < len(s.columns) {
			name = s.columns[i]
		}
		if len(s.first) > 0 && i < slices.Max(s.keyFields) {
			name += " (key)"
		}
		header = append(header, name)
	}
	rows := [][]string{header}
	if s.types != nil {
		rows = append(rows, s.types)
	}
	for _, fields := range append(rows, s.first...) {
		cells := make([]string, min(len(fields), mostFields))
		for i := range cells {
			if cells[i] = printable(fields[i], mostRunes); i == width-1 {
				cells[i] = printable(fields[i], mostInLast)
			}
		}
		if more := len(fields) - len(cells); more > 0 {
			cells = append(cells, fmt.Sprint("and ", more, " more"))
		}
		fmt.Fprintln(w, "  "+strings.Join(cells, "\t"))
	}
}

// printable shortens a text, and spells out what a terminal would obey or hide.
func printable(text string, most int) string {
	var shown strings.Builder
	for i, r := range text {
		switch most--; {
		case most < 0:
			return shown.String() + "…"
		case r == unicode.ReplacementChar && !strings.HasPrefix(text[i:], string(r)):
			fmt.Fprintf(&shown, `\x%02x`, text[i])
		case !strconv.IsPrint(r):
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		default:
			shown.WriteRune(r)
		}
	}
	return shown.String()
}
