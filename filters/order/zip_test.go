package order_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/filtertest"
)

func TestZipKeepsLinesAsTheyAre(t *testing.T) {
	got := run(t, "zip", nil, tiny, []string{"", "a", "b\t", "c\t1"}, []string{"", "x\t", "y", "z\t2"}).Out[0]
	expectLines(t, got, []string{"\t", "a\tx\t", "b\t\ty", "c\t1\tz\t2"})
}

func TestZipSpillsTheSideThatIsAhead(t *testing.T) {
	var left, right, want []string
	for i := range 20_000 {
		left, right = append(left, fmt.Sprint("l", i)), append(right, fmt.Sprint("r\t", i))
		want = append(want, left[i]+"\t"+right[i])
	}
	for port, first := range []string{"right", "left"} {
		spec := filtertest.Spec(t, "zip", nil)
		spec.In[port].After = first
		result, err := filtertest.Run(t, spec, filtertest.Case{In: [][]string{left, right}, Setup: func(c *filters.Context) { c.Memory = tiny }})
		if err != nil || result.Counters[filters.SpilledBytes] == 0 {
			t.Fatal(err, result.Counters)
		}
		expectLines(t, result.Out[0], want)
	}
}

func TestZipOfUnequalLengths(t *testing.T) {
	short, long := []string{"a"}, strings.Fields("1 2 3 4 5")
	_, err := filtertest.Run(t, filtertest.Spec(t, "zip", nil), filtertest.Case{In: [][]string{short, long}})
	if err == nil || !strings.Contains(err.Error(), "left has 1 records and right has 5") {
		t.Errorf("got %v", err)
	}
	for _, c := range []struct {
		unequal           string
		left, right, want []string
	}{
		{"pad", short, long, []string{"a\t1", "\t2", "\t3", "\t4", "\t5"}},
		{"pad", long, short, []string{"1\ta", "2\t", "3\t", "4\t", "5\t"}},
		{"drop", long, short, []string{"1\ta"}},
	} {
		result, err := filtertest.Run(t, filtertest.Spec(t, "zip", options{"unequal": c.unequal}), filtertest.Case{In: [][]string{c.left, c.right}, BatchLen: 2})
		if err != nil || result.Counters["unpaired records"] != 4 {
			t.Fatal(err, result.Counters)
		}
		expectLines(t, result.Out[0], c.want)
	}
}
