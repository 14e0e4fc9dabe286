package jobs_test

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
)

const cycleJob = `
[filters.step]
use = "grep"
pattern = "."
[filters.once]
use = "distinct"
[streams.seeds]
read = "in.txt"
to = "step"
[streams.across]
from = "step"
to = "once"
[streams.again]
from = "once"
to = "step"
feedback = true
supersteps = 3
[streams.out]
from = "once"
write = "out"
`

func TestPlansAtEveryLayer(t *testing.T) {
	t.Parallel()
	d := jobtest.NewDir(t, "job.toml", cycleJob)
	for layer, want := range map[string]string{"topology": "labeled", "instances": "9999", "ranks": "host249"} {
		for _, format := range []string{"text", "dot", "svg"} {
			out := d.Launch(0, "plan", "job.toml", "--ranks", "10000", "--hosts", "250", "--threads", "1", "--layer", layer, "--format", format).Want(0).Stdout
			if !strings.Contains(out, want) || len(out) > 50<<10 {
				t.Errorf("the %s as %s lacks %q, or is too long:\n%.2000s", layer, format, want, out)
			}
			if format == "svg" {
				jobtest.Check(t, xml.Unmarshal([]byte(out), new(struct{})))
			}
		}
	}
}
