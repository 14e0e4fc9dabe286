package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/watershed-hpc/watershed/jobs/internal/driver"
	"github.com/watershed-hpc/watershed/jobs/internal/topology"
	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/files"
)

func checkCommand() *cobra.Command {
	var o driver.Options
	cmd := &cobra.Command{
		Use:   "check JOB.toml",
		Short: "Report all that is wrong with a job, without running it",
		Long: `Report all that is wrong with a job file, each finding with its line, and any
input pattern that matches nothing. It takes the flags of a run, starts no
filter and writes no file. The status is 0 if the job is sound, and 2 if not.`,
		Example: `  watershed check job.toml
  watershed check job.toml --set input='/data/*.txt.gz' && sbatch job.slurm`,
		RunE: func(cmd *cobra.Command, args []string) error {
			_, job, err := topology.Load(args[0], o.Sets)
			if err != nil {
				return err
			}
			for _, warning := range job.Warnings {
				cmd.PrintErrln("warning:", warning)
			}
			count, size, err := checkInput(cmd.Context(), job)
			if err == nil && !o.Quiet {
				fmt.Fprintf(cmd.OutOrStdout(), "%s: ok: %s, %s, %s of %s\n", args[0],
					counted(len(job.Filters), "filter"), counted(len(job.Streams), "stream"), counted(count, "input file"), size)
			}
			return err
		},
	}
	addJobFlags(cmd, &o)
	return cmd
}

// checkInput lists each pattern on its own, so as to report all that fail.
func checkInput(ctx context.Context, job *topology.Job) (count int, size streams.Size, err error) {
	defer files.Close()
	seen := map[string]bool{}
	var problems []error
	for _, s := range job.Streams {
		if s.Read == nil {
			continue
		}
		for _, pattern := range s.Read.Patterns {
			found, err := files.List(ctx, []string{pattern})
			if err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", s.Place, err))
			}
			for _, file := range found {
				if !seen[file.Path] {
					seen[file.Path], size = true, size+streams.Size(file.Size)
				}
			}
		}
	}
	return len(seen), size, errors.Join(problems...)
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
