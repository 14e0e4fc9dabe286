package driver

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/watershed-hpc/watershed/jobs/internal/checkpoint"
	"github.com/watershed-hpc/watershed/jobs/internal/control"
	"github.com/watershed-hpc/watershed/jobs/internal/report"
	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/format"
)

// A badRecord is one that skip_bad sets aside.
type badRecord struct {
	At    streams.Origin
	Raw   []byte
	Cause string
}

// setAside brings bad records of one read to rank 0, which answers with the
// index of the first that is one too many, or -1.
const setAside control.Topic[[]badRecord, int] = "bad"

const (
	// A rank reports its first bad records one by one, so that a job with a
	// small allowance fails at once, and later ones by the batch.
	badBatch      = 256
	badBatchBytes = 1 << 20
	// lineSearch bounds the time spent on finding a line's number for an error.
	lineSearch = 1500 * time.Millisecond
)

// badRecords are those that a rank has not reported yet.
type badRecords struct {
	mu      sync.Mutex
	seen    int
	bytes   int
	pending []badRecord
	// sending is held until rank 0 has answered, so that a unit that finds
	// nothing pending knows that its own have arrived.
	sending sync.Mutex
}

// skipped is all that were set aside, on rank 0. Every instance of a broadcast
// read finds the same ones, which count once.
type skipped map[streams.Origin]badRecord

// bad returns nil if a record may be skipped, and otherwise the error to fail with.
func (j *job) bad(ctx context.Context, at streams.Origin, raw []byte, cause error) error {
	in, _, known := j.sourceOf(at)
	if !known {
		return cause
	}
	if in.Stream.Read.SkipBad == 0 {
		return fmt.Errorf("%s: %w (skip_bad = N on stream %q would set such records aside)", j.locate(ctx, at), cause, in.Stream.Name)
	}
	b := &in.bad
	b.mu.Lock()
	b.pending = append(b.pending, badRecord{at, slices.Clone(raw), cause.Error()})
	b.seen++
	b.bytes += len(raw)
	due := len(b.pending) >= min(b.seen/16, badBatch) || b.bytes >= badBatchBytes
	b.mu.Unlock()
	if !due {
		return nil
	}
	return j.reportBad(ctx, in)
}

func (j *job) reportBad(ctx context.Context, in *input) error {
	b := &in.bad
	b.sending.Lock()
	defer b.sending.Unlock()
	b.mu.Lock()
	records := b.pending
	b.pending, b.bytes = nil, 0
	b.mu.Unlock()
	if len(records) == 0 {
		return nil
	}
	over, err := setAside.Ask(ctx, j.council, records)
	if err != nil || over < 0 {
		return err
	}
	return fmt.Errorf("%s: %s (that is one more bad record than skip_bad = %d on stream %q allows)",
		j.locate(ctx, records[over].At), records[over].Cause, in.Stream.Read.SkipBad, in.Stream.Name)
}

func (j *job) serveBad() {
	j.skipped = skipped{}
	counts := map[*input]int{}
	if j.store != nil {
		for _, b := range j.store.State().Bad {
			at := streams.Origin{File: b.File, Offset: b.Offset}
			in, _, _ := j.sourceOf(at)
			j.skipped[at] = badRecord{at, b.Raw, b.Cause}
			counts[in]++
		}
	}
	setAside.Serve(j.council, func(records []badRecord, reply func(int)) {
		for i, r := range records {
			if _, again := j.skipped[r.At]; again {
				continue
			}
			in, _, _ := j.sourceOf(r.At)
			if counts[in]++; counts[in] > in.Stream.Read.SkipBad {
				reply(i)
				return
			}
			if j.skipped[r.At] = r; j.store != nil {
				j.console.update(func() {
					j.unsavedBad = append(j.unsavedBad, checkpoint.Bad{File: r.At.File, Offset: r.At.Offset, Raw: r.Raw, Cause: r.Cause})
				})
			}
		}
		reply(-1)
	})
}

// locate words an origin as file:line, or by its byte if the line lies too
// deep in a huge file to count up to it.
func (j *job) locate(ctx context.Context, at streams.Origin) string {
	ctx, cancel := context.WithTimeout(ctx, lineSearch)
	defer cancel()
	_, source, _ := j.sourceOf(at)
	return source.Path + ":" + j.lines(ctx, []streams.Origin{at})[0]
}

// lines words ascending origins in one file.
func (j *job) lines(ctx context.Context, origins []streams.Origin) []string {
	in, source, _ := j.sourceOf(origins[0])
	offsets := make([]int64, len(origins))
	for i, at := range origins {
		offsets[i] = at.Offset
	}
	var numbers []int64
	if !source.Pipe {
		numbers, _ = format.LineNumbers(ctx, source, in.Stream.Read.Options, offsets) // the byte will do
	} else if in.Stream.Read.Follow {
		numbers = offsets // see follow.Reader
	}
	lines := make([]string, len(origins))
	for i := range lines {
		if lines[i] = fmt.Sprint("byte ", offsets[i]); len(numbers) == len(lines) {
			lines[i] = strconv.FormatInt(numbers[i], 10)
		}
	}
	return lines
}

// saveSkipped puts the bad records beside the first output, or on standard
// error if there is no file, and returns a note that says so.
func (j *job) saveSkipped(ctx context.Context, hasOutput bool) (note string, err error) {
	if len(j.skipped) == 0 {
		return "", nil
	}
	// Counting lines reads the input again, on one core: only for a part of the time that the job took.
	ctx, cancel := context.WithTimeout(ctx, max(time.Since(j.started)/4, 10*time.Second))
	defer cancel()
	origins := slices.SortedFunc(maps.Keys(j.skipped), func(a, b streams.Origin) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Offset, b.Offset))
	})
	table := []byte("file\tline\tcause\trecord\n")
	for len(origins) > 0 {
		n := slices.IndexFunc(origins, func(at streams.Origin) bool { return at.File != origins[0].File })
		if n < 0 {
			n = len(origins)
		}
		_, source, _ := j.sourceOf(origins[0])
		for i, line := range j.lines(ctx, origins[:n]) {
			r := j.skipped[origins[i]]
			for _, field := range [][]byte{[]byte(source.Path), []byte(line), []byte(r.Cause), r.Raw} {
				table = append(streams.AppendEscaped(table, field), '\t')
			}
			table[len(table)-1] = '\n'
		}
		origins = origins[n:]
	}
	j.stats.RecordsSkipped = int64(len(j.skipped))
	note = "skipped " + report.Count(len(j.skipped), "bad record")
	if !hasOutput {
		return note + ":\n" + string(table[:len(table)-1]), nil
	}
	path, err := j.commit.Attach(0, "skipped.tsv", table)
	return note + ", saved in " + path, err
}
