package docs_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/watershed-hpc/watershed/jobs"
)

// Under that name, this program is watershed.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "watershed" {
		jobs.Main()
	}
	os.Exit(m.Run())
}

func needMPI(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("mpirun"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("there is no mpirun")
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// testdata/pages.sh has a function for each page, which gives its jobs and commands some input.
func TestTheOtherPages(t *testing.T) {
	needMPI(t)
	script, bin := must(filepath.Abs("testdata/pages.sh")), t.TempDir()
	if err := os.Symlink(must(os.Executable()), filepath.Join(bin, "watershed")); err != nil {
		t.Fatal(err)
	}
	cases, examples, blocks := casesOf(t, script), sources(t, ".toml"), t.TempDir()
	for page, text := range pages(t) {
		n := 0
		for _, block := range fenced.FindAllStringSubmatch(text, -1) {
			if block[1] != "toml" || fileName.MatchString(block[2]) {
				continue
			}
			n++
			name := fmt.Sprint(strings.TrimSuffix(page, ".md"), "-", n)
			if err := os.WriteFile(filepath.Join(blocks, name), []byte(block[2]), 0o666); err != nil {
				t.Fatal(err)
			}
			if !strings.Contains(cases[page], "block "+name) && !strings.Contains(examples, unindented(block[2])) {
				t.Errorf("neither pages.sh nor an example has block %s:\n%s", name, block[2])
			}
		}
	}
	for page := range cases {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			runCase(t, page, 2*time.Minute, "PATH="+bin+":"+os.Getenv("PATH"), "BLOCKS="+blocks, "bash", script)
		})
	}
}

// casesOf gives the body of a script's function for each page.
func casesOf(t *testing.T, script string) map[string]string {
	cases := map[string]string{}
	for _, match := range regexp.MustCompile(`(?ms)^page_([\w-]+)\(\) \{$(.*?)^\}$`).FindAllStringSubmatch(read(t, script), -1) {
		cases[match[1]+".md"] = match[2]
	}
	return cases
}

// runCase runs a script for a page in an empty folder. Variables may stand before the command.
func runCase(t *testing.T, page string, limit time.Duration, command ...string) {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	shell := exec.CommandContext(ctx, "env", append(command, strings.TrimSuffix(page, ".md"))...)
	shell.Dir, shell.WaitDelay, shell.SysProcAttr = t.TempDir(), time.Second, &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGTERM) }
	shell.Env = append(os.Environ(), "DOCS="+must(os.Getwd()), "TMPDIR="+t.TempDir())
	if printed, err := shell.CombinedOutput(); err != nil {
		t.Errorf("%v, after:\n%s", err, printed)
	} else {
		t.Logf("%s", printed)
	}
}
