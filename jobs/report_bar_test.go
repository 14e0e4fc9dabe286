package jobs_test

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/watershed-hpc/watershed/jobs/internal/driver"
	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
)

// The script ends only once the test has seen a bar.
const waitingJob = `
[filters.wait]
use = "exec"
shell = 'until [ -e "$job_dir/seen" ]; do sleep 0.05; done; cat'
instances = 1
[streams.in]
read = "${job_dir}/in.txt"
to = "wait"
[streams.out]
from = "wait"
write = "-"
`

func openTerminal(t *testing.T) (screen, terminal *os.File) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	jobtest.Check(t, err)
	t.Cleanup(func() { screen.Close() })
	fd := int(screen.Fd())
	jobtest.Check(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	jobtest.Check(t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80}))
	n, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	jobtest.Check(t, err)
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	jobtest.Check(t, err)
	return screen, terminal
}

func TestTheBarMakesWayForResults(t *testing.T) {
	t.Setenv("TERM", "xterm")
	d := jobtest.NewDir(t, "job.toml", waitingJob, "in.txt", "result\n")
	screen, terminal := openTerminal(t)
	shown := make(chan []byte, 1)
	go func() {
		first := make([]byte, 1)
		_, _ = screen.Read(first) // a failure shows in what was read
		_ = os.WriteFile(d.Path("seen"), nil, 0o666)
		rest, _ := io.ReadAll(screen)
		shown <- append(first, rest...)
	}()
	d.Run(jobtest.World{Ranks: 2, Prepare: func(r *driver.Rank) { r.Stdout, r.Stderr = terminal, terminal }}).Want(0)
	terminal.Close()
	want := regexp.MustCompile(`^(\r[^\r\n]*7 B[^\r\n]*\x1b\[K)+\r\x1b\[Kresult\r\ndone in [^\x1b]*$`)
	if got := <-shown; !want.Match(got) {
		t.Errorf("the terminal got %q", got)
	}
}
