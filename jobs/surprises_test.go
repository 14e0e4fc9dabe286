package jobs_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
)

func TestOrderOutlastsTheFiltersThatFollow(t *testing.T) {
	t.Parallel()
	var lines []string
	for i := range 3000 {
		lines = append(lines, fmt.Sprintf("%04d\t%d", 2999-i, i))
	}
	d := jobtest.NewDir(t, "in", jobtest.Text(lines), "job.toml", `
		filters.cat = {use = "exec", command = ["cat"]}
		filters.keep = {use = "grep", pattern = "."}
		streams.out = {from = "cat", write = "out.txt"}
		streams.kept = {from = "keep", to = "cat"}
		streams.ordered = {from = "order", to = "keep"}
		streams.in = {read = "in", to = "order"}
		filters.order.use = "sort"`)
	slices.Reverse(lines)
	for _, sets := range [][2]string{{"use=top", "n=3000"}, {"use=sort", "instances=2"}} {
		d.Launch(3, "job.toml", "--overwrite", "--set", "filters.order."+sets[0], "--set", "filters.order."+sets[1]).Want(0)
		jobtest.SameOrder(t, sets[0], d.Lines("out.txt"), lines)
	}
	d.Launch(0, "job.toml", "--overwrite", "--set", "filters.cat.instances=5").Want(0, `the order that filter "order" gives is lost`)
}

func TestSkipBadReachesPastOtherStreams(t *testing.T) {
	t.Parallel()
	d := jobtest.NewDir(t, "in", "a\t1\nb\tx\nc\t3\n", "job.toml", `
		filters.keep = {use = "grep", pattern = "."}
		filters.double = {use = "select", value = "num(f[1]) * 2", instances = 3}
		streams.in = {read = "in", to = "keep", skip_bad = 1}
		streams.kept = {from = "keep", to = "double"}
		streams.out = {from = "double", write = "out"}`)
	d.Launch(2, "job.toml").Want(0, "skipped 1 bad record")
	jobtest.SameLines(t, "records", d.Lines("out"), []string{"a\t2", "c\t6"})
	if saved := d.Read("out/_skipped.tsv"); !strings.Contains(saved, "\nin\t2\t") {
		t.Errorf("saved %q", saved)
	}
}

func TestWarningsOfWhatWasHardlyMeant(t *testing.T) {
	t.Parallel()
	d := jobtest.NewDir(t, "in", "a\t1\n", "job.toml", `
		filters.match.use = "join"
		filters.cat = {use = "exec", command = ["cat"]}
		streams.left = {read = "in", to = "match.left"}
		streams.right = {read = "in", to = "match.right"}
		streams.files = {read = "in", to = "cat", splits = "files"}
		streams.matched = {from = "match", write = "matched"}
		streams.out = {from = "cat", write = "out"}`)
	for set, want := range map[string]string{
		"left.key_fields=2":        `key_fields is 1 here and 2 on stream "left"`,
		"files.policy=round-robin": "this policy mixes the files",
		"files.encoders=number":    "an encoder or decoder stands before it",
	} {
		d.Launch(0, "job.toml", "--overwrite", "--set", "streams."+set).Want(0, want)
	}
	r := d.Launch(0, "job.toml", "--overwrite", "--set", "streams.left.key_fields=1")
	if r.Want(0); strings.Contains(r.Stderr, "warning") {
		t.Errorf("a sound job gives %s", r.Stderr)
	}
	d.Launch(0, "job.toml", "--memory", "4000").Want(2, "4000M")
}
