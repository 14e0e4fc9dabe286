package driver

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/watershed-hpc/watershed/jobs/internal/plan"
	"github.com/watershed-hpc/watershed/streams/format"
)

// placePipes gives each pipe among the inputs, by its number, to an instance
// that has the very pipe that rank 0 listed. Under the same name another rank
// has another standard input, and another host a FIFO with no writer.
func (j *job) placePipes() error {
	var taken []fs.FileInfo
	j.manifest.Pipes = map[int]int{}
	for i, r := range j.plan.Reads {
		turn := 0
		for _, s := range j.manifest.Inputs[i] {
			if !s.Pipe || s.Path == os.DevNull {
				continue
			}
			info, err := os.Stat(strings.TrimPrefix(s.Path, "file://"))
			if err != nil {
				continue // its reader will say why
			}
			for _, other := range taken {
				if os.SameFile(info, other) {
					return fmt.Errorf("%s: %s can be read only once, but the job reads it twice (read it into one filter, and send that down several streams)", r.Stream.Place, s.Path)
				}
			}
			readers, err := j.pipeReaders(r, s, info)
			if err != nil {
				return fmt.Errorf("%s: %w", r.Stream.Place, err)
			}
			// In turn, since one writer may feed several pipes at once.
			j.manifest.Pipes[s.Number] = readers[turn%len(readers)]
			taken, turn = append(taken, info), turn+1
		}
	}
	return nil
}

// pipeReaders lists the instances of a read that can open a pipe.
func (j *job) pipeReaders(r plan.File, s format.Source, info fs.FileInfo) (readers []int, err error) {
	stdin, _ := os.Stdin.Stat() // a closed one is the same as no file
	name := filepath.Clean(s.Path)
	private := os.SameFile(info, stdin) || strings.HasPrefix(name, "/dev/fd/") || strings.HasPrefix(name, "/proc/")
	for instance, rank := range r.Chain.Ranks {
		if rank == 0 || !private && j.world.Hosts[rank] == j.Me.Host {
			readers = append(readers, instance)
		}
	}
	if len(readers) > 0 {
		return readers, nil
	}
	where := "on " + j.Me.Host
	if private {
		where = "by rank 0"
	}
	return nil, fmt.Errorf("%s can be read only %s, which ranks leaves out (add rank 0, or save the input to a file first)", s.Path, where)
}

// ownPipes lists the pipes that an instance reads before its other splits.
func (j *job) ownPipes(in *input, instance int) (splits []plan.Split) {
	for i, s := range in.sources {
		if reader, placed := j.pipeReader(in, s); placed && reader == instance {
			splits = append(splits, plan.Split{Source: i})
		}
	}
	return splits
}

// pipeReader finds who reads a pipe out of turn. A sole instance keeps the order of its list.
func (j *job) pipeReader(in *input, s format.Source) (instance int, placed bool) {
	instance, placed = j.manifest.Pipes[s.Number]
	return instance, placed && len(in.Chain.Ranks) > 1
}

// dropStandardInput discards the copy that srun feeds to every rank. Unread, or
// even closed, it would hold back rank 0's. Only there is it known to be a copy.
func (j *job) dropStandardInput() {
	if j.master() || !j.ownsProcess || len(j.manifest.Pipes) == 0 || os.Getenv("SLURM_STEP_ID") == "" {
		return
	}
	if target, _ := os.Readlink("/proc/self/fd/0"); strings.HasPrefix(target, "pipe:") {
		go func() { _, _ = io.Copy(io.Discard, os.Stdin) }()
	}
}
