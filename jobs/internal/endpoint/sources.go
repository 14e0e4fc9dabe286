package endpoint

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"sync"
	"sync/atomic"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs/internal/attach"
	"github.com/watershed-hpc/watershed/jobs/internal/badrecords"
	"github.com/watershed-hpc/watershed/jobs/internal/follow"
	"github.com/watershed-hpc/watershed/jobs/internal/journal"
	"github.com/watershed-hpc/watershed/jobs/internal/launch"
	"github.com/watershed-hpc/watershed/jobs/internal/plan"
	"github.com/watershed-hpc/watershed/jobs/internal/split"
	"github.com/watershed-hpc/watershed/jobs/internal/topology"
	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/format"
)

// Sources are the reads of a job, on one rank.
type Sources struct {
	// Bytes counts the input that has been read here, as it is stored.
	Bytes atomic.Int64
	// Routes and Door, which is nil without --listen, are set before any unit runs.
	Routes Routes
	Door   *attach.Server

	rank     *launch.Rank
	job      *topology.Job
	reads    []*read
	files    map[int]sourceRef // by number
	arrivals *arrivals
	left     chan struct{} // closed by Close
	// allowance has, for each node, the read whose skip_bad covers its records
	// that have no origin, or nil.
	allowance []*read
	failed    *badrecords.Outbox
}

type sourceRef struct{ read, source int32 }

// A read is a stream with its files.
type read struct {
	*topology.Read
	*split.Sharing
	stream  string
	index   int
	whole   bool
	sources []format.Source
	pipes   map[int]int // see Listing; nil for a sole instance, which keeps the order of its list
	memory  plan.ReadMemory
	bad     *badrecords.Outbox
}

// NewSources binds the reads of a plan to their files.
func NewSources(r *launch.Rank, p *plan.Plan, job *topology.Job, l Listing) *Sources {
	s, listed := &Sources{rank: r, job: job, files: map[int]sourceRef{}, left: make(chan struct{})}, 0
	for i, id := range p.Reads {
		node := p.Nodes[id]
		in := &read{Read: job.Stream(node.Name).Read, stream: node.Name, index: i, whole: node.Whole, sources: l.Sources[i], memory: p.ReadMemory[i]}
		in.Sharing, in.bad = split.Share(p, job, id, in.sources), s.newOutbox(i, in.SkipBad)
		for j, source := range in.sources {
			s.files[source.Number] = sourceRef{int32(i), int32(j)}
		}
		if len(p.ChainOf(id).Ranks) > 1 {
			in.pipes = l.Pipes
		}
		s.reads, listed = append(s.reads, in), listed+len(in.sources)
	}
	s.arrivals, s.allowance, s.failed = newArrivals(r, max(listed, l.Numbered)), s.allowances(p), s.newOutbox(len(s.reads), math.MaxInt)
	if len(l.Pipes) > 0 {
		dropStandardInput(r)
	}
	return s
}

// Close frees what was kept of the files and connections that have turned up.
func (s *Sources) Close() {
	s.arrivals.close()
	close(s.left)
}

// Sharings are those of the reads, in the plan's order.
func (s *Sources) Sharings() (list []*split.Sharing) {
	for _, in := range s.reads {
		list = append(list, in.Sharing)
	}
	return list
}

// Size is the bytes of all reads, or 0 if some input has no known end.
func (s *Sources) Size() (total int64) {
	for _, in := range s.reads {
		for _, source := range in.sources {
			if total += source.Size; source.Pipe || s.job.Continuous {
				return 0
			}
		}
	}
	return total
}

// Start makes the filter of a read, for a unit with a span of its axis. nextPiece
// asks for the piece to follow one that is finished. busy is nil unless the job goes
// through epochs; see follow.Bookmark.
func (s *Sources) Start(c *filters.Context, read int, span journal.Span, aside *Aside, busy *sync.Mutex, nextPiece func(finished int) (int, error)) filters.Filter {
	in := s.reads[read]
	bad := func(at streams.Origin, raw []byte, cause error) error { return aside.Bad(c, c.Node, at, raw, cause) }
	if in.Limit > 0 {
		c.Out = []*streams.Writer{topology.Limited(c.Out[0], in.Limit, c.MaxRecord)}
	}
	f := filters.Filter{Finish: c.Out[0].Flush}
	var bookmark *follow.Bookmark
	if busy != nil && in.Follow {
		bookmark = &follow.Bookmark{Busy: busy, SkipLost: in.SkipLost}
		f.Save, f.Restore = bookmark.Save, bookmark.Restore
	}
	f.Produce = func() (err error) {
		if in.Attach != nil || in.Open {
			err = s.fromOtherJobs(c, in)
		} else if in.Follow {
			err = s.follow(c, in, bad, bookmark)
		} else {
			err = s.readSplits(c, in, in.splits(span, nextPiece), bad)
		}
		if lack, ok := errors.AsType[*format.MemoryError](err); ok {
			return fmt.Errorf("%w (--memory %dMiB would do)", err, in.memory.BudgetFor(lack.Need)>>20)
		}
		return err
	}
	return f
}

// Numbered is the highest number that this rank has had for a file that turned up.
func (s *Sources) Numbered() int64 { return s.arrivals.highest.Load() }

// splits yields all that a unit reads: its pipes first, since their writers wait.
func (in *read) splits(span journal.Span, nextPiece func(int) (int, error)) iter.Seq2[split.Split, error] {
	return func(yield func(split.Split, error) bool) {
		for i := 0; len(in.pipes) > 0 && i < len(in.sources); i++ {
			if reader, placed := in.pipes[in.sources[i].Number]; placed && reader == int(span.From) && !yield(split.Split{Source: i}, nil) {
				return
			}
		}
		offer := func(s split.Split) bool {
			_, placed := in.pipes[in.sources[s.Source].Number]
			return placed || yield(s, nil)
		}
		for _, s := range in.Of(span) {
			if !offer(s) {
				return
			}
		}
		for piece := int(span.From); piece < len(in.Pieces); {
			var err error
			if piece, err = nextPiece(piece); err != nil {
				yield(split.Split{}, err)
				return
			}
			if piece < len(in.Pieces) && !offer(in.Pieces[piece]) {
				return
			}
		}
	}
}

func (s *Sources) readSplits(c *filters.Context, in *read, splits iter.Seq2[split.Split, error], bad badFunc) error {
	reader := format.Reader{
		Options: in.Options, Table: in.Table, Names: in.Names, Fixed: in.Fixed, Admits: in.Admits, OnRetype: in.OnRetype,
		MaxRecord: c.MaxRecord, Memory: in.memory.Limit, Warn: c.Warn, Bad: bad,
	}
	for split, err := range splits {
		if err != nil {
			return err
		}
		reader.Reached = s.gauge(in, c.Instance, split)
		if err := reader.Read(c, in.sources[split.Source], split.Start, split.End, c.Out[0]); err != nil {
			return err
		}
		reader.Reached(split.End)
	}
	return nil
}

// gauge returns a function that counts a split as read up to an offset. Of a
// file that every instance reads whole, only the first one's reading counts.
func (s *Sources) gauge(in *read, instance int, split split.Split) func(offset int64) {
	var done atomic.Int64
	return func(offset int64) {
		if in.whole && instance > 0 {
			return
		}
		if !in.sources[split.Source].Pipe {
			offset = min(offset, split.End)
		}
		if n := offset - split.Start; n > done.Load() {
			s.Bytes.Add(n - done.Swap(n))
		}
	}
}

// Path names the file of an origin, or is empty.
func (s *Sources) Path(at streams.Origin) string {
	_, source := s.sourceOf(at)
	return source.Path
}

// Key stands for record i of a batch. A record that names a file stands for that too.
func (s *Sources) Key(b *streams.Batch, i int) journal.Key {
	at := b.Origin(i)
	content := streams.AppendRecord(nil, b.At(i))
	if in, source := s.sourceOf(at); in != nil && format.TraitsOf(in.Options.Format).NamesOnly {
		content = fmt.Append(content, source.Size, source.Modified.UnixNano())
	}
	return journal.Key{Content: journal.ShortDigest(content), File: at.File, Offset: at.Offset}
}

// sourceOf finds the file that an origin lies in. The read is nil if there is none.
func (s *Sources) sourceOf(at streams.Origin) (*read, format.Source) {
	if ref, listed := s.files[at.File]; listed {
		return s.reads[ref.read], s.reads[ref.read].sources[ref.source]
	}
	if at.File != 0 && s.job.Continuous {
		if a, known := s.arrivals.find(at.File); known {
			return s.reads[a.Read], a.Source
		}
	}
	return nil, format.Source{}
}
