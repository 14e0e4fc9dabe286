package driver

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs/internal/topology"
	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/files"
)

// pieceTime is the least time between two pieces of one part. It leaves room
// within a second for the steps before and after.
const pieceTime = 500 * time.Millisecond

// liveOutputs is the manifest's entry for the writes with live = true.
type liveOutputs struct {
	Staged, Begun []files.Output
}

func (j *job) livePaths() (paths []string) {
	for _, w := range j.plan.Writes {
		if w.Stream.Write.Live {
			paths = append(paths, w.Stream.Write.Path)
		}
	}
	return paths
}

// stageLive admits the live outputs. They appear only once nothing can refuse the job.
func (j *job) stageLive(ctx context.Context, read []files.File) error {
	paths := j.livePaths()
	if paths == nil {
		return nil
	}
	if j.options.Checkpoint != "" {
		return errors.New("--checkpoint cannot serve a job with live = true: a piece that has been published could not be taken back when its work is done again")
	}
	live, err := files.StageLive(ctx, paths, read, j.options.Overwrite)
	if err != nil {
		return err
	}
	j.live.Store(live)
	j.manifest.Live.Staged, j.manifest.Live.Begun = live.Outputs()
	return nil
}

func (j *job) beginLive() error {
	if len(j.manifest.Live.Begun) == 0 {
		return nil
	}
	return j.onMaster(func(ctx context.Context) error { return j.live.Load().Begin(ctx) })
}

// endLive marks the live outputs as whole or failed. Only the first call counts.
func (j *job) endLive(whole bool) error {
	if live := j.live.Load(); live != nil {
		return live.End(whole)
	}
	return nil
}

// A liveSink writes one part as a series of pieces.
type liveSink struct {
	c      *filters.Context
	write  *topology.Write
	output files.Output
	pieces int
	piece  files.Piece // nil between two
	sink   filters.Filter
	due    time.Time // when the next may be published
	timer  *time.Timer
}

func (j *job) startLive(c *filters.Context, write *topology.Write) (filters.Filter, error) {
	s := &liveSink{c: c, write: write, output: j.manifest.Live.Begun[slices.Index(j.livePaths(), write.Path)]}
	s.timer = time.AfterFunc(time.Hour, c.Wake)
	s.timer.Stop()
	return filters.Filter{Process: s.process, Flush: s.flush, Finish: s.publish, Close: s.close}, s.output.Visible()
}

func (s *liveSink) process(port int, b *streams.Batch) (err error) {
	if s.piece == nil {
		if s.piece, err = s.output.CreatePiece(s.c.Instance, s.pieces, s.write.Options.Extension()); err != nil {
			return err
		}
		if s.sink, err = sink(nopCloser{s.piece}, s.write, true); err != nil {
			return err
		}
		// After a lull, wait only for the rest of a burst.
		s.timer.Reset(max(time.Until(s.due), pieceTime/10))
	}
	return s.sink.Process(port, b)
}

func (s *liveSink) flush() error {
	if time.Now().Before(s.due) {
		return nil
	}
	return s.publish()
}

func (s *liveSink) publish() error {
	if s.piece == nil {
		return nil
	}
	if err := s.sink.Finish(); err != nil {
		return err
	}
	err := s.piece.Close()
	s.piece, s.pieces, s.due = nil, s.pieces+1, time.Now().Add(pieceTime)
	return err
}

func (s *liveSink) close() error {
	if s.timer.Stop(); s.piece != nil {
		s.piece.Abandon()
	}
	return nil
}
