package driver

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/watershed-hpc/watershed/jobs/internal/endpoint"
	"github.com/watershed-hpc/watershed/jobs/internal/interrupt"
	"github.com/watershed-hpc/watershed/jobs/internal/launch"
	"github.com/watershed-hpc/watershed/jobs/internal/pythonjob"
	"github.com/watershed-hpc/watershed/jobs/internal/topology"
	"github.com/watershed-hpc/watershed/jobs/internal/worker"
	"github.com/watershed-hpc/watershed/slurm"
	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/segment"
)

// Options are the flags of a run. Zero values stand for the defaults.
type Options struct {
	Job    string           // the job file
	Sets   []string         // KEY=VALUE
	Source *topology.Source // in place of the two, if the job is already loaded

	Overwrite, Quiet  bool
	Threads           int
	Memory, MaxRecord streams.Size
	PeerTimeout       time.Duration

	Scratch, Interface, Stats, Report, Profile, Listen string

	Checkpoint                 string
	Incremental, RetryFailed   bool
	CheckpointEvery, TimeLimit time.Duration
	Command                    string   // what continues a stopped job, to show the user
	Args                       []string // of the process, for the report

	Trial *Trial // nil for a real run

	// For a sample: its job, which is ready, and where to leave its programs.
	survey *endpoint.Survey
	kept   *worker.Kept
}

// A Trial runs a job on the start of its input, and writes no output.
type Trial struct {
	Records int                                   // of each read
	Begin   func(*topology.Job)                   // before each sample, which may be the run that fails, and before the job
	Tap     func(stream string, b *streams.Batch) // see worker.Config
}

// Check refuses flags that make no sense together.
func (o Options) Check() error {
	switch {
	case o.RetryFailed && !o.Incremental:
		return errors.New("--retry-failed needs --incremental and --checkpoint DIR, which keep the results of the runs that succeeded")
	case o.Incremental && o.Checkpoint == "":
		return errors.New("--incremental needs --checkpoint DIR, in which it keeps the work")
	case o.CheckpointEvery != 0 && o.Checkpoint == "":
		return errors.New("--checkpoint-every needs --checkpoint DIR")
	}
	return nil
}

func (o Options) deadline(started time.Time) time.Time {
	if o.TimeLimit == 0 {
		return time.Time{}
	}
	return started.Add(o.TimeLimit)
}

// Load checks the job that the options name.
func (o Options) Load() (*topology.Source, *topology.Job, error) {
	if o.Source == nil && pythonjob.Is(o.Job) {
		return pythonjob.Load(o.Job, o.Sets)
	} else if o.Source == nil {
		return topology.Load(o.Job, o.Sets)
	}
	source := *o.Source // a run adds what it finds of the input
	job, err := topology.Parse(&source)
	return &source, job, err
}

func (o Options) jobName() string {
	if o.Source == nil {
		return o.Job
	}
	return cmp.Or(o.Source.Name, o.Job)
}

// Launch picks the options that shape a rank.
func (o Options) Launch() launch.Options {
	o, _ = o.Mounted() // a run warns, once
	return launch.Options{Threads: o.Threads, Memory: o.Memory, MaxRecord: o.MaxRecord, PeerTimeout: o.PeerTimeout, Scratch: o.Scratch}
}

func (o Options) onInterrupt() interrupt.Policy {
	if o.Checkpoint != "" {
		return interrupt.Suspend
	}
	return interrupt.Fail
}

var urlStart = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)

// Mounted returns the options with only mounted paths in the flags that take no
// others, and a warning for each URL that it has left out.
func (o Options) Mounted() (_ Options, warnings []string) {
	for _, flag := range []struct {
		name, instead string
		path          *string
	}{
		{"--stats", "no figures are written", &o.Stats},
		{"--report", "no report is written", &o.Report},
		{"--profile", "no profiles are written", &o.Profile},
		{"--scratch", "the default is used", &o.Scratch},
	} {
		if rest, ok := strings.CutPrefix(*flag.path, "file:///"); ok {
			*flag.path = "/" + rest
		} else if urlStart.MatchString(*flag.path) {
			warnings = append(warnings, fmt.Sprintf("%s %s: it takes a path on a mounted file system, not a URL, so %s", flag.name, *flag.path, flag.instead))
			*flag.path = ""
		}
	}
	return o, warnings
}

// ForThisJob returns the options with the numbers of the Slurm job in their paths.
func (o Options) ForThisJob() (_ Options, warnings []string) {
	for flag, path := range map[string]*string{"--checkpoint": &o.Checkpoint, "--stats": &o.Stats, "--report": &o.Report, "--profile": &o.Profile, "--listen": &o.Listen} {
		var ok bool
		if *path, ok = slurm.ExpandPath(*path); !ok {
			warnings = append(warnings, fmt.Sprintf("%s %s: this is no Slurm job, so the path is taken as it stands", flag, *path))
		}
	}
	slices.Sort(warnings)
	return o, warnings
}

// checkBeside refuses a flag that writes into an output. It would spoil the
// commit at the end of the run, or be taken for records by the next job.
func (o Options) checkBeside(outputs []string) error {
	for _, flag := range [][2]string{{"--stats", o.Stats}, {"--report", o.Report}, {"--profile", o.Profile}, {"--scratch", o.Scratch}, {"--listen", o.Listen}} {
		for _, out := range outputs {
			if flag[1] != "" && endpoint.Within(flag[1], out) {
				return fmt.Errorf("%s %s is or lies in the output %s, which holds only records; put it beside that", flag[0], flag[1], out)
			}
		}
	}
	return nil
}

// makeFolders makes those that the flags name, on this host.
func (o Options) makeFolders() error {
	if o.Profile != "" {
		if err := os.MkdirAll(o.Profile, 0o777); err != nil {
			return fmt.Errorf("cannot write --profile: %w", err)
		}
	}
	if o.Scratch == "" {
		return nil // most jobs never spill, and one that does says where it failed
	}
	if err := os.MkdirAll(o.Scratch, 0o700); err != nil {
		return fmt.Errorf("cannot use --scratch: %w", err)
	}
	spill, err := segment.NewSpill(o.Scratch)
	if err != nil {
		return err
	}
	return spill.Close()
}
