package driver

import (
	"fmt"
	"os"
	"slices"

	"github.com/watershed-hpc/watershed/streams/files"
)

// checkBeside refuses a flag that writes into an output. It would spoil the
// commit at the end of the run, or be taken for records by the next job.
func (j *job) checkBeside() error {
	o := j.options
	for _, flag := range [][2]string{{"--stats", o.Stats}, {"--report", o.Report}, {"--profile", o.Profile}, {"--scratch", o.Scratch}} {
		for _, w := range j.plan.Writes {
			if out := w.Stream.Write.Path; flag[1] != "" && out != "-" && within(flag[1], out) {
				return fmt.Errorf("%s %s is or lies in the output %s, which holds only records; put it beside that", flag[0], flag[1], out)
			}
		}
	}
	return nil
}

// withJobFile adds the job file to the inputs, which no output may replace.
func (j *job) withJobFile(inputs []files.File) []files.File {
	name := j.manifest.Source.Name
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return inputs
	}
	return append(slices.Clip(inputs), files.File{Path: name})
}
