// Package cli is the command line: it reads arguments and hands the work to
// the driver.
package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/watershed-hpc/watershed/jobs/internal/launch"
	"github.com/watershed-hpc/watershed/mpi"
	"github.com/watershed-hpc/watershed/streams"
)

const (
	statusFailed  = 1
	statusRefused = 2
)

// An exitStatus ends a command that has said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// A usageError is a mistake in the arguments, as opposed to what they name.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs the command line, which does not include the program's name, and
// returns the exit status.
func Main(args []string) int {
	launch.PostponeFirstCollection()
	me, launched := mpi.Launched()
	return execute(rootCommand(launched), args, launched && me.Rank != 0)
}

// execute runs a command. A bystander is a rank other than 0.
func execute(root *cobra.Command, args []string, bystander bool) int {
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
	out := &checkedWriter{w: os.Stdout}
	root.SetOut(out)
	if bystander {
		root.SetOut(io.Discard)
		root.SetErr(io.Discard)
		leaveToRankZero(root)
	}
	cmd, err := root.ExecuteC()
	var status exitStatus
	switch {
	case errors.As(err, &status):
		return int(status)
	case bystander:
		// Rank 0 gives the status. A launcher that saw this rank fail first
		// would kill rank 0 before it had said why.
		return 0
	case out.err != nil:
		fmt.Fprintln(os.Stderr, "watershed:", out.err)
		return statusFailed
	case errors.As(err, &usageError{}):
		fmt.Fprintf(os.Stderr, "watershed: %v\nSee \"%s --help\".\n", err, cmd.CommandPath())
	case err != nil:
		fmt.Fprintln(os.Stderr, err)
	default:
		return 0
	}
	return statusRefused
}

// A checkedWriter remembers a failed write, so that commands can print freely.
type checkedWriter struct {
	w   io.Writer
	err error
}

func (c *checkedWriter) Write(p []byte) (n int, err error) {
	if c.err == nil {
		n, c.err = c.w.Write(p)
	}
	return n, c.err
}

// leaveToRankZero empties the commands that need only one rank.
func leaveToRankZero(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		if name := cmd.Name(); name != "run" && name != "doctor" {
			cmd.RunE = func(*cobra.Command, []string) error { return nil }
		}
	}
}

func rootCommand(launched bool) *cobra.Command {
	root := runCommand()
	root.Use = "watershed JOB.toml"
	root.Short = "Run a graph of filters and streams on one machine or a cluster"
	root.Long = `watershed runs a job: a graph of filters joined by streams, described in a TOML
file or in Python: every command takes job.py in place of job.toml. The same
command runs it on this machine, under mpirun and under srun.

Exit status: 0 done, 1 failed while running, 2 refused before running.`
	root.Example = `  watershed init demo                  write a starter job
  watershed demo/job.toml              run it on this machine
  mpirun -np 24 watershed job.toml     run a job on 24 ranks
  watershed job.toml --set input='/data/*.txt.gz' --overwrite`
	root.SilenceErrors, root.SilenceUsage = true, true
	root.Version = launch.Version()
	root.SetVersionTemplate("watershed {{.Version}}\n")
	root.Flags().Bool("version", false, "print the version")
	root.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return usagef("name a job file or a command; \"watershed init DIR\" writes a job to start from")
		}
		if err := notACommand(cmd, args, launched); err != nil {
			return usageError{err}
		}
		return oneJob(cmd, args)
	}
	root.PersistentPreRunE = enterBuild
	root.SetFlagErrorFunc(flagError)
	root.SetHelpCommand(helpCommand())
	root.AddCommand(runCommand(), tryCommand(), checkCommand(), planCommand(), listCommand(), initCommand(),
		sbatchCommand(), doctorCommand(), versionCommand(), completionCommand(), manCommand())
	return root
}

func commandNames(root *cobra.Command) []string {
	var names []string
	for _, cmd := range root.Commands() {
		if !cmd.Hidden {
			names = append(names, cmd.Name())
		}
	}
	return names
}

// notACommand tells a mistyped command from the name of a job file. Under a
// launcher all ranks must decide alike, so it then does not look at the disk.
func notACommand(root *cobra.Command, args []string, launched bool) error {
	if strings.ContainsAny(args[0], "./") {
		return nil
	}
	err := streams.Unknown("command", args[0], commandNames(root))
	if launched {
		if unknown, ok := errors.AsType[*streams.UnknownError](err); len(args) == 1 && ok && unknown.Nearest == "" {
			return nil
		}
	} else if _, missing := os.Stat(args[0]); missing == nil {
		return nil
	}
	return err
}

// takes checks the number of arguments. what names the first in a message.
func takes(least, most int, what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usagef("name %s", what)
		case len(args) <= most:
			return nil
		case strings.Contains(args[most], "="):
			return usagef("unexpected argument %q (did you mean --set %s?)", args[most], args[most])
		}
		return usagef("unexpected argument %q", args[most])
	}
}

var oneJob = takes(1, 1, "a job file, such as job.toml or job.py")

func completeJob(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if !slices.ContainsFunc(commandNames(cmd), func(name string) bool { return strings.HasPrefix(name, typed) }) {
		return []string{"toml", "py"}, cobra.ShellCompDirectiveFilterFileExt
	}
	// cobra offers those commands too, and a shell would take them for endings.
	var names []string
	entries, _ := os.ReadDir(".") // the commands are still of use
	for _, entry := range entries {
		switch name := entry.Name(); {
		case !strings.HasPrefix(name, typed) || strings.HasPrefix(name, "."):
		case entry.IsDir():
			names = append(names, name+"/")
		case strings.HasSuffix(name, ".toml") || strings.HasSuffix(name, ".py"):
			names = append(names, name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// helpCommand differs from cobra's in that an unknown topic is an error.
func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "help [COMMAND]",
		Short:   "Describe a command",
		Example: "  watershed help plan",
		Args:    takes(0, 1, ""),
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
			return commandNames(cmd.Root()), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err != nil || len(rest) > 0 {
				return fmt.Errorf("watershed: %w", streams.Unknown("command", args[0], commandNames(cmd.Root())))
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}

func completionCommand() *cobra.Command {
	shells := []string{"bash", "zsh", "fish"}
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print a script that completes commands, flags and parameters",
		Example: `  source <(watershed completion bash)
  watershed completion zsh > "${fpath[1]}/_watershed"
  watershed completion fish > ~/.config/fish/completions/watershed.fish`,
		Args:      takes(1, 1, "a shell: bash, zsh or fish"),
		ValidArgs: shells,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root, out := cmd.Root(), cmd.OutOrStdout(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			}
			return usageError{streams.Unknown("shell", args[0], shells)}
		},
	}
}
