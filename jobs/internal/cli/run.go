package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/watershed-hpc/watershed/jobs/internal/driver"
	"github.com/watershed-hpc/watershed/streams"
)

// ended turns the driver's exit status into a command's result.
func ended(status int) error {
	if status == 0 {
		return nil
	}
	return exitStatus(status)
}

func runCommand() *cobra.Command {
	var o driver.Options
	cmd := &cobra.Command{
		Use:   "run JOB.toml",
		Short: "Run a job; the word run may be left out",
		Long: `Run a job. With no launcher it runs in one process, on all cores. Under mpirun
or srun every rank runs the same command, and rank 0 reports.

Results go to files or standard output. Progress, the summary and errors go to
standard error. Output appears whole or not at all.`,
		Example: `  watershed run job.toml --set input='/data/*.txt.gz' --set output=counts
  mpirun -np 24 watershed run job.toml --memory 2G --stats stats.json
  srun watershed run job.toml --set streams.pairs.transport=tcp --interface ib0`,
		RunE: func(_ *cobra.Command, args []string) error {
			o.Job, o.Command = args[0], commandLine()
			return ended(driver.Run(o))
		},
	}
	addJobFlags(cmd, &o)
	return cmd
}

func planCommand() *cobra.Command {
	var o driver.Options
	var ranks int
	var format string
	formats := []string{"text"}
	cmd := &cobra.Command{
		Use:   "plan JOB.toml",
		Short: "Show a job's instances, ranks and links, without running it",
		Long: `Show how a job would run: its instances and their ranks, what is fused, the
combiners that are added, and the policy and transport of each stream.`,
		Example: `  watershed plan job.toml
  watershed plan job.toml --ranks 24 --threads 2 --set filters.add.instances=4`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if format != formats[0] {
				return usageError{streams.Unknown("format", format, formats)}
			}
			o.Job = args[0]
			return driver.Explain(cmd.OutOrStdout(), o, ranks)
		},
	}
	cmd.Flags().Var(countFlag(&ranks, maxRanks), "ranks", "plan for `N` ranks (default: as with no launcher)")
	cmd.Flags().StringVar(&format, "format", formats[0], "the `FORMAT` to print")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	addJobFlags(cmd, &o)
	return cmd
}

func doctorCommand() *cobra.Command {
	var o driver.Options
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Test whether this launcher, MPI and network are usable, and how fast",
		Long: `Test whether this launcher, MPI and network are usable, and how fast. Start it
exactly as you would start a job.`,
		Example: `  mpirun -np 4 watershed doctor
  srun --nodes 2 --ntasks-per-node 2 watershed doctor --interface ib0`,
		Args:              takes(0, 0, ""),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(*cobra.Command, []string) error { return ended(driver.Doctor(o)) },
	}
	addRankFlags(cmd, &o)
	return cmd
}

// commandLine is this process's command, as a shell would take it.
func commandLine() string {
	words := make([]string, len(os.Args))
	for i, arg := range os.Args {
		words[i] = quoteWord(arg)
	}
	return strings.Join(words, " ")
}
