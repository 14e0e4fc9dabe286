package driver

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs/internal/topology"
	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/files"
	"github.com/watershed-hpc/watershed/streams/format"
)

// bindWrites makes the plan's write nodes sinks into the staged outputs.
func (j *job) bindWrites() {
	outputs := j.manifest.Outputs
	for _, w := range j.plan.Writes {
		write := w.Stream.Write
		if j.manifest.Storage != nil {
			w.Node.Start = func(c *filters.Context) (filters.Filter, error) { return startStoredPart(c, write) }
			continue
		}
		if write.Live {
			w.Node.Start = func(c *filters.Context) (filters.Filter, error) { return j.startLive(c, write) }
			continue
		}
		if write.Path == "-" {
			w.Node.Start = func(*filters.Context) (filters.Filter, error) {
				return sink(nopCloser{j.results()}, write, true)
			}
			continue
		}
		output := outputs[0]
		outputs = outputs[1:]
		w.Node.Start = func(c *filters.Context) (filters.Filter, error) { return startPart(output, write, c.Instance) }
	}
}

func startPart(output files.Output, write *topology.Write, part int) (filters.Filter, error) {
	file, err := output.Create(part, write.Options.Extension())
	if err != nil {
		return filters.Filter{}, err
	}
	return sink(file, write, part == 0 || !write.Single)
}

// startStoredPart writes into the checkpoint, from where the part is adopted at the end.
func startStoredPart(c *filters.Context, write *topology.Write) (filters.Filter, error) {
	file, err := attemptOf(c).create("part", c.Name)
	if err != nil {
		return filters.Filter{}, err
	}
	return sink(file, write, c.Instance == 0 || !write.Single)
}

type nopCloser struct{ io.Writer }

func (nopCloser) Close() error { return nil }

// sink writes its input to file, and closes that.
func sink(file io.WriteCloser, write *topology.Write, header bool) (filters.Filter, error) {
	w, err := format.NewWriter(file, write.Options, header)
	if err != nil {
		_ = file.Close()
		return filters.Filter{}, err
	}
	explain := func(err error) error {
		if err == nil || strings.HasPrefix(err.Error(), "cannot write ") { // the file has said so itself
			return err
		}
		if write.Path == "-" && errors.Is(err, syscall.EPIPE) {
			return errors.New("standard output was closed by its reader, such as head, so the job stops here")
		}
		return fmt.Errorf("cannot write %s: %w", write.Path, err)
	}
	var flush func() error
	if write.Path == "-" { // nobody sees a staged file before its end
		flush = func() error { return explain(w.Flush()) }
	}
	return filters.Filter{
		Flush:   flush,
		Process: func(_ int, b *streams.Batch) error { return explain(w.Write(b)) },
		Finish:  func() error { return explain(w.Close()) },
		Close:   func() error { return explain(file.Close()) },
	}, nil
}
