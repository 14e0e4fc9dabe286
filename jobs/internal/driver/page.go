package driver

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/watershed-hpc/watershed/jobs/internal/plan"
	"github.com/watershed-hpc/watershed/jobs/internal/report"
	"github.com/watershed-hpc/watershed/streams/files"
)

var outcomes = map[int]string{StatusDone: "done", StatusFailed: "failed", StatusRefused: "refused", StatusStopped: "stopped early"}

// checkReport is told whether inputs are all that the job reads.
func (j *job) checkReport(inputs []files.File, complete bool) error {
	name := j.options.Report
	if name != "" && j.options.Stats != "" && within(name, j.options.Stats) {
		return fmt.Errorf("cannot write --report %s: --stats goes there too", name)
	}
	err := j.checkWritable("--report", name, inputs)
	j.reportCleared.Store(err == nil && complete)
	return err
}

// completeStats adds what only rank 0 knows, once the ranks' figures are in.
func (j *job) completeStats() {
	j.gauges.mu.Lock()
	defer j.gauges.mu.Unlock()
	s := j.stats
	s.Ranks, s.Hosts = j.World.Size(), j.world.HostCount()
	s.Seconds = time.Since(j.started).Round(time.Millisecond).Seconds()
	if w := j.gauges.work; w != nil && w.Heard == s.Ranks {
		s.Steps, s.Bottleneck = w.Steps(), w.Bottleneck()
	}
}

// writeReport writes the page, whatever the outcome. It returns an error only
// if there was none before.
func (j *job) writeReport(failure error) error {
	name := j.options.Report
	if name == "" {
		return nil
	}
	// A job that was refused early has not shown that the file is none of its input.
	if _, err := os.Lstat(name); !j.reportCleared.Load() && !errors.Is(err, fs.ErrNotExist) && !report.IsPage(name) {
		return nil
	}
	if failure != nil {
		j.completeStats()
	}
	err := os.MkdirAll(filepath.Dir(name), 0o777)
	if err == nil {
		j.gauges.mu.Lock()
		err = j.page(failure).WriteFile(name)
		j.gauges.mu.Unlock()
	}
	switch {
	case err != nil && failure == nil:
		return fmt.Errorf("the output is complete, but --report failed: %w", err)
	case err != nil && j.reportCleared.Load():
		j.console.warn("--report failed: " + err.Error())
	}
	return nil
}

func (j *job) page(failure error) *report.Page {
	p := &report.Page{
		Job: j.options.Job, Started: j.started, Outcome: outcomes[Status(failure)],
		Stats: j.stats, Work: j.gauges.work, Budget: slices.Min(j.world.Memory),
	}
	if source := j.manifest.Source; source != nil {
		p.Job = cmp.Or(source.Name, p.Job)
	}
	if failure != nil {
		p.Error = failure.Error()
	}
	if j.plan != nil {
		p.Graph = j.plan.Picture(plan.TopologyLayer)
	}
	return p
}

// reportSilence writes the page from rank 0's own figures, and those that it
// has been given, when the rounds have stopped.
func (j *job) reportSilence(cause error) {
	g := &j.gauges
	g.mu.Lock()
	running := g.work != nil
	if running {
		g.work.Seconds = time.Since(g.began).Seconds()
	}
	g.mu.Unlock()
	if running && j.options.Report != "" {
		j.takeFigures(j.lastFigures())
		_ = j.writeReport(cause) // it warns for itself
	}
}
