package jobs_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
)

// A solution has some numbers for each key.
type solution map[string][]float64

func parseSolution(t *testing.T, lines []string) solution {
	s := solution{}
	for _, line := range lines {
		key, value, _ := strings.Cut(line, "\t")
		s[key] = append(s[key], parseFloats(t, value)...)
	}
	return s
}

func parseFloats(t *testing.T, text string) (v []float64) {
	for field := range strings.SplitSeq(text, ",") {
		x, err := strconv.ParseFloat(field, 64)
		jobtest.Check(t, err)
		v = append(v, x)
	}
	return v
}

func (want solution) check(t *testing.T, lines []string) {
	t.Helper()
	near := func(a, b float64) bool { return math.Abs(a-b) <= 1e-9*math.Abs(b) }
	if got := parseSolution(t, lines); !maps.EqualFunc(got, want, func(a, b []float64) bool { return slices.EqualFunc(a, b, near) }) {
		t.Errorf(" got %.300s\nwant %.300s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func randomEdges(nodes, edges int) (lines []string) {
	random := rand.New(rand.NewPCG(7, 7))
	for range edges {
		lines = append(lines, fmt.Sprintf("n%d\tn%d", random.IntN(nodes), random.IntN(nodes)))
	}
	return lines
}

func plainPageRank(links []string, damping, tolerance float64, limit int) (s solution, iterations int) {
	ids, edges := map[string]int{}, make([][2]int, len(links))
	for i, link := range links {
		for end, name := range strings.Split(link, "\t") {
			if _, known := ids[name]; !known {
				ids[name] = len(ids)
			}
			edges[i][end] = ids[name]
		}
	}
	n := float64(len(ids))
	degree, rank := make([]float64, len(ids)), slices.Repeat([]float64{1 / n}, len(ids))
	for _, e := range edges {
		degree[e[0]]++
	}
	for change := math.Inf(1); change >= tolerance && iterations < limit; iterations++ {
		base := (1 - damping) / n
		for i, r := range rank {
			if degree[i] == 0 {
				base += damping * r / n
			}
		}
		next := slices.Repeat([]float64{base}, len(rank))
		for _, e := range edges {
			next[e[1]] += damping * rank[e[0]] / degree[e[0]]
		}
		change = 0
		for i := range rank {
			change += math.Abs(next[i] - rank[i])
		}
		rank = next
	}
	s = solution{}
	for name, i := range ids {
		s[name] = []float64{rank[i]}
	}
	return s, iterations
}

func plainKMeans(t *testing.T, points []string, centres solution, limit int) solution {
	for range limit {
		members := map[string][][]float64{}
		for _, line := range points {
			p := parseFloats(t, line)
			far := func(name string) float64 { return math.Hypot(p[0]-centres[name][0], p[1]-centres[name][1]) }
			best := ""
			for _, name := range slices.Sorted(maps.Keys(centres)) {
				if best == "" || far(name) < far(best) {
					best = name
				}
			}
			members[best] = append(members[best], p)
		}
		for name, all := range members {
			var x, y float64
			for _, p := range all {
				x, y = x+p[0], y+p[1]
			}
			centres[name] = []float64{x / float64(len(all)), y / float64(len(all))}
		}
	}
	return centres
}

func plainComponents(edges []string) (lines []string) {
	parent := map[string]string{}
	root := func(name string) string {
		for parent[name] != "" && parent[name] != name {
			name = parent[name]
		}
		return name
	}
	for _, edge := range edges {
		a, b, _ := strings.Cut(edge, "\t")
		a, b = root(a), root(b)
		parent[a], parent[b] = min(a, b), min(a, b)
	}
	for name := range parent {
		lines = append(lines, name+"\t"+root(name))
	}
	return lines
}

// onEveryLaunch runs an example on 1, 2 and 7 ranks, with the streams of its
// cycle on each transport, and with a checkpoint.
func onEveryLaunch(t *testing.T, job string, cycle [2]string, check func(t *testing.T, d jobtest.Dir, run func(sets ...string) []string)) {
	t.Parallel()
	program := jobtest.Build(t, "examples/"+filepath.Dir(job))
	for _, l := range []struct {
		ranks     int
		transport string
	}{{1, "auto"}, {2, "mpi"}, {2, "tcp"}, {2, "shm"}, {7, "auto"}, {0, "auto"}} {
		t.Run(fmt.Sprint(l.ranks, l.transport), func(t *testing.T) {
			d := withExamples(t)
			check(t, d, func(sets ...string) []string {
				args := []string{"examples/" + job, "--interface=lo", "--stats=stats.json", "--set=output=out"}
				if l.ranks == 0 {
					args = append(args, "--checkpoint=saved", "--threads=3")
				}
				for _, set := range append(sets, "streams."+cycle[0]+".transport="+l.transport, "streams."+cycle[1]+".transport="+l.transport) {
					args = append(args, "--set="+set)
				}
				d.Start(jobtest.Command{Ranks: l.ranks, Program: program, Args: args}).Wait().Want(0)
				if l.transport != "auto" && d.Stats("stats.json").Streams[cycle[0]].Bytes[l.transport] == 0 {
					t.Errorf("nothing went by %s", l.transport)
				}
				return d.Lines("out")
			})
		})
	}
}

func TestPageRank(t *testing.T) {
	onEveryLaunch(t, "pagerank/job.toml", [2]string{"shares", "sums"}, func(t *testing.T, d jobtest.Dir, run func(...string) []string) {
		links := append(randomEdges(200, 500), d.Lines("examples/pagerank/links.tsv")...)
		d.Write("links", jobtest.Text(links))
		want, iterations := plainPageRank(links, 0.85, 1e-5, 500)
		want.check(t, run("input=links", "tolerance=1e-5"))
		if n := d.Stats("stats.json").Supersteps["sums"]; n != iterations+3 {
			t.Errorf("%d supersteps for %d iterations", n, iterations)
		}
	})
}

func TestKMeans(t *testing.T) {
	onEveryLaunch(t, "kmeans/job.toml", [2]string{"sums", "moved"}, func(t *testing.T, d jobtest.Dir, run func(...string) []string) {
		d.Write("centres", d.Read("examples/kmeans/centres.tsv")+"lonely\t90,90\n")
		limit := 50
		if strings.HasSuffix(t.Name(), "tcp") {
			limit = 1 // too few for the centres to settle
		}
		want := plainKMeans(t, d.Lines("examples/kmeans/points.csv"), parseSolution(t, d.Lines("centres")), limit)
		want.check(t, run("centres=centres", fmt.Sprint("supersteps=", limit+1)))
		if n := d.Stats("stats.json").Supersteps["moved"]; n > 20 {
			t.Errorf("%d supersteps, though the centres had settled", n)
		}
	})
}

func TestConnectedComponents(t *testing.T) {
	onEveryLaunch(t, "components/job.toml", [2]string{"offers", "best"}, func(t *testing.T, d jobtest.Dir, run func(...string) []string) {
		edges := append(randomEdges(600, 400), d.Lines("examples/components/edges.tsv")...)
		d.Write("edges", jobtest.Text(edges))
		jobtest.SameLines(t, "labels", run("input=edges"), plainComponents(edges))
	})
}

// The graph is a long ring with hardly any damping, so that it is far from
// settled at the limit, and a superstep too many or too few would show.
func TestPageRankResumesOnOtherRanksAfterAKill(t *testing.T) {
	t.Parallel()
	const pages, supersteps = 2000, 600
	links := []string{"p0\tp1000", "p7\tleaf"}
	for i := range pages {
		links = append(links, fmt.Sprintf("p%d\tp%d", i, (i+1)%pages))
	}
	d := withExamples(t, "links", jobtest.Text(links))
	c := jobtest.Command{Ranks: 2, Program: jobtest.Build(t, "examples/pagerank"), Args: []string{
		"examples/pagerank/job.toml", "--checkpoint=saved", "--stats=stats.json", "--set=input=links", "--set=output=out",
		"--set=damping=0.9999", "--set=tolerance=0", fmt.Sprint("--set=supersteps=", supersteps),
	}}
	first := d.Start(c)
	jobtest.Eventually(t, "the loop is saved", func() bool {
		journals, _ := filepath.Glob(d.Path("saved/*/journal"))
		return slices.ContainsFunc(journals, func(name string) bool {
			text, _ := os.ReadFile(name)
			return strings.Contains(string(text), `"state":`)
		})
	})
	for _, list := range glob(t, fmt.Sprintf("/proc/%d/task/*/children", first.Pid)) {
		text, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(text)) {
			if pid, err := strconv.Atoi(child); err == nil {
				_ = syscall.Kill(pid, syscall.SIGKILL) // the launcher may have ended it already
			}
		}
	}
	if first.Wait().Status == 0 {
		t.Fatal("the job ended before it was killed")
	}
	c.Ranks = 3
	d.Start(c).Wait().Want(0, "continuing from")
	want, _ := plainPageRank(links, 0.9999, 0, supersteps-2)
	want.check(t, d.Lines("out"))
	stats := d.Stats("stats.json")
	if whole := int64(supersteps-1) * int64(len(links)); stats.UnitsReused == 0 || stats.Filters["rank"].RecordsOut >= whole {
		t.Errorf("%d units reused, and %d records sent where a whole run sends over %d", stats.UnitsReused, stats.Filters["rank"].RecordsOut, whole)
	}
}
