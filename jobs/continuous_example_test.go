package jobs_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
)

func TestTheFollowExamples(t *testing.T) {
	t.Parallel()
	d := withExamples(t)
	counts := map[string]int{}
	logs := d.Read("examples/follow/data/access.log.1") + d.Read("examples/follow/data/access.log")
	for _, m := range regexp.MustCompile(`\[(.*)\] ".*" (\d+)`).FindAllStringSubmatch(logs, -1) {
		at, err := time.Parse("02/Jan/2006:15:04:05 -0700", m[1])
		jobtest.Check(t, err)
		start := at.Truncate(time.Minute).UTC()
		counts[m[2]+"\t"+start.Format(time.RFC3339)+"\t"+start.Add(time.Minute).Format(time.RFC3339)]++
	}
	var want []string
	for window, n := range counts {
		want = append(want, fmt.Sprint(window, "\t", n))
	}

	first := startContinuous(t, d, 2, "examples/follow/job.toml")
	awaitLines(t, d, "out/follow", 1)
	second := d.Start(jobtest.Command{Args: []string{"examples/follow/errors.toml"}})
	first.signalRank(0, syscall.SIGINT)
	first.Wait().Want(0)
	jobtest.SameLines(t, "windows", d.Lines("out/follow"), want)
	want = slices.DeleteFunc(want, func(line string) bool { return !strings.HasPrefix(line, "5") })
	jobtest.SameLines(t, "errors", jobtest.Lines(second.Wait().Want(0).Stdout), want)
}
