package pythontest

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
)

const header = "import os, watershed_hpc as ws\n"

// The manual's first job runs on several ranks, of which one builds it.
func TestTheJobOfTheManual(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(jobtest.Repository(t, "docs/python.md"))
	jobtest.Check(t, err)
	job := string(regexp.MustCompile("(?s)```python\n(.*?)```").FindSubmatch(page)[1])

	var corpus strings.Builder
	var docs, chars [3]int
	for i := range 300 {
		text := strings.Repeat("word ", i%80)
		fmt.Fprintf(&corpus, "{\"site\": \"s%d\", \"text\": %q}\n", i%3, text)
		if i%80 >= 50 {
			docs[i%3], chars[i%3] = docs[i%3]+1, chars[i%3]+len(text)
		}
	}
	want := []string{"site,n,chars"}
	for site := range docs {
		want = append(want, fmt.Sprintf("s%d,%d,%d", site, docs[site], chars[site]))
	}
	d := jobtest.NewDir(t, "in.jsonl", corpus.String(), "job.py", job+"import os\nif 'WATERSHED_RANK' not in os.environ: print('building')\n")
	d.Launch(2, "job.py", "--set", "input=in.jsonl", "--report", "run.html").Want(0, "building")
	jobtest.SameLines(t, "sites", d.Lines("out/sites.csv"), want)
	if !strings.Contains(d.Read("run.html"), "long_enough") {
		t.Error("the report does not name the function")
	}
}

// The steps run from the job file that plan prints, with paths and items that no job file could hold.
func TestEveryStep(t *testing.T) {
	t.Parallel()
	d := jobtest.NewDir(t, "t.csv", "k,v\na,1\nb,2\na,3\nc,10\n", "n.jsonl", `{"k":"a","name":"Ann"}`+"\n", "m.jsonl", `{"z":"\t"}`+"\n", "job.py", header+`
def total(key, rows):
    return {"k": key, "sum": sum(row["v"] for row in rows)}
def job():
    t, names = ws.read_csv("t.csv"), ws.read_jsonl("n.jsonl")
    names.write_csv("names.csv")
    ws.read_text("m.jsonl").union(ws.read_paths("t.csv")).map(len).write_text("lengths.txt")
    names.union(ws.read_jsonl("m.jsonl")).union(ws.read_text("m.jsonl")).map(repr).write_text("mixed.txt")
    t.join(names, on="k").where("v > 1").select("name", **{"the w": "v * 2"}).write_csv("joined.csv")
    t.union(t).distinct().top(2, "-v").sort("v").show()
    t.aggregate(n="count()").show()
    big, small = t.group_by("k").map_groups(total).split(lambda r: r["sum"] > 3)
    big.via(encoders=["zstd"], policy="round-robin").map_batches(lambda b: b[::-1]).union(small).write_jsonl("sums.jsonl")
    items = ws.from_items(["x" * 500_000 + str(i) for i in range(4)]).map(lambda s: 6 // int(s[-1]), max_failures=1)
    items.pipe("sed s/^/n/").write_text("items.txt")
    items.failed.map(lambda line: "ZeroDivisionError" in line).write_text("failed.txt")
    ws.from_items([{"a": 3, "b": 2}, {"a": 2, "b": 1}]).components().write_text("parts.txt")
`)
	d.Write("job.toml", d.Launch(0, "plan", "job.py", "--format", "toml").Want(0).Stdout)
	shown := d.Launch(0, "job.toml", "--threads", "1").Want(0).Stdout
	for _, table := range []string{"== show ==\nk  v\na  3\nc  10\n", "== show-2 ==\nn\n4\n"} {
		if !strings.Contains(shown, table) {
			t.Errorf("it does not show\n%sbut\n%s", table, shown)
		}
	}
	for name, want := range map[string][]string{
		"names.csv":   {"k,name", "a,Ann"},
		"mixed.txt":   {"{'k': 'a', 'name': 'Ann'}", `{'z': '\t'}`, `'{"z":"\\t"}'`},
		"lengths.txt": {"10", "5"},
		"joined.csv":  {"name,the w", "Ann,6"},
		"sums.jsonl":  {`{"k":"a","sum":4}`, `{"k":"b","sum":2}`, `{"k":"c","sum":10}`},
		"items.txt":   {"n6", "n3", "n2"},
		"failed.txt":  {"true"},
		"parts.txt":   {"1\t1", "2\t1", "3\t1"},
	} {
		jobtest.SameLines(t, name, d.Lines(name), want)
	}
}

func TestFindingsNameTheLinesOfPython(t *testing.T) {
	t.Parallel()
	d := jobtest.NewDir(t, "t.csv", "k,v\na,1\n", "more.py", "def hot(rows):\n    return rows.where('vv > 1')\n", "job.py", header+`import more
def job():
    rows = ws.read_csv("t.csv")
    more.hot(rows).show()
    rows.sort("kk").write_csv("out")
`)
	d.Launch(0, "check", "job.py").Want(2, `more.py:2: filters.where: where: "vv > 1": unknown column "vv"`, `job.py:6: filters.sort: by: `)
}

func TestPythonStartsTheProgramAndTryLimitsItems(t *testing.T) {
	t.Parallel()
	d := jobtest.NewDir(t, "job.py", header+`
def sweep(step: int = 1):
    ws.from_items(range(0, 10**12, step)).map(lambda n: f"item {n}").write_text("out")
if __name__ == "__main__":
    ws.main(sweep)
`, "bin/start", `PATH=$PWD/bin:$PATH exec python3 "$@"`)
	self, err := os.Executable()
	jobtest.Check(t, err)
	jobtest.Check(t, os.Symlink(self, d.Path("bin/watershed")))
	shown := d.Start(jobtest.Command{
		Program: "sh", Args: []string{"bin/start", "job.py", "try", "--limit", "3", "--set", "step=7"},
		Env: []string{"PYTHONPATH=" + jobtest.Repository(t, "jobs/python")},
	}).Wait().Want(0).Stdout
	if !strings.Contains(shown, "write out: 3 records") || !strings.Contains(shown, "item 14") {
		t.Errorf("try shows:\n%s", shown)
	}
}

// The sort needs columns, so the function first runs in a sample.
func TestTryShowsTheRowsBeforeAFunctionThatRaises(t *testing.T) {
	t.Parallel()
	d := jobtest.NewDir(t, "t.csv", "k,v\na,1\nb,5\n", "job.py", header+`
def job(less: int):
    def subtract(row): return {"rest": row["v"] - less}
    def divide(row): return {"share": 12 // row["rest"]}
    ws.read_csv("t.csv").map(subtract).map(divide).sort("share").write_csv("out.csv")
`)
	failed := d.Launch(0, "try", "job.py", "--set", "less=5").Want(2, "ZeroDivisionError").Stdout
	passed := d.Launch(0, "try", "job.py", "--set", "less=2").Want(0).Stdout
	for shown, last := range map[string]string{failed: `{"rest":0}`, passed: `{"rest":3}`} {
		if strings.Count(shown, "read t.csv -> subtract: 2 records") != 1 || !strings.Contains(shown, last) {
			t.Errorf("try shows:\n%s", shown)
		}
	}
}

func TestFunctionsKeepTheOrderOfLinesWithoutAShuffle(t *testing.T) {
	t.Parallel()
	var lines []string
	for i := range 60_000 {
		lines = append(lines, fmt.Sprint(i))
	}
	d := jobtest.NewDir(t, "in.txt", jobtest.Text(lines), "job.py", header+`
def job():
    ws.read_text("in.txt").map(str.strip).write_text("direct")
    ws.read_text("in.txt").map(str.rstrip).via(policy="local", encoders=["zstd"]).write_text("packed")
`)
	d.Launch(2, "job.py").Want(0)
	for _, out := range []string{"direct", "packed"} {
		jobtest.SameOrder(t, out, d.Lines(out), lines)
	}
}

func TestItemsCountAsRead(t *testing.T) {
	t.Parallel()
	d := jobtest.NewDir(t, "in.txt", "a\nb\n", "job.py", header+`
def job():
    ws.from_items(["c", "d", "e"]).union(ws.read_text("in.txt")).filter(lambda s: s != "d").write_text("out.txt")
`)
	d.Launch(0, "job.py").Want(0, "read 5 records, wrote 4")
	d.Launch(0, "job.py", "--overwrite", "--checkpoint", "saved").Want(0, "read 5 records, wrote 4")
}

func TestAnEditRedoesTheStagesFromItOn(t *testing.T) {
	t.Parallel()
	job := header + `import mine
def early(line):
    with open("calls", "a") as calls: print(line, file=calls)
    return line + mine.MARK
def late(line):
    return line + " old"
def job():
    ws.read_text("in.txt").map(early).via(policy="round-robin").map(late).write_text("out.txt")
`
	d := jobtest.NewDir(t, "in.txt", "a\n", "mine.py", "MARK = '1'\n", "job.py", job)
	run := func(calls int, want string, said ...string) {
		t.Helper()
		d.Launch(0, "job.py", "--threads", "1", "--checkpoint", "work", "--incremental").Want(0, said...)
		if got, n := d.Read("out.txt"), len(d.Lines("calls")); got != want || n != calls {
			t.Fatalf("got %q after %d calls, want %q after %d", got, n, want, calls)
		}
	}
	run(1, "a1 old\n", "list them in depends")
	d.Write("job.py", "# A comment.\n"+strings.Replace(job, "old", "new", 1))
	run(1, "a1 new\n", `the code of filter "late" has changed`)
	d.Write("mine.py", "MARK = '2'\n")
	run(2, "a2 new\n")
}

// The records of one file are a group that is too large for one message.
func TestRecordsOfSeveralLines(t *testing.T) {
	t.Parallel()
	var fasta strings.Builder
	var sizes, kept []string
	total := 0
	for i := range 3000 {
		record := fmt.Sprintf(">é%d", i) + strings.Repeat("\n"+strings.Repeat(`AC\n`, 40), i%7)
		fasta.WriteString(record + "\n")
		sizes, total = append(sizes, fmt.Sprintf("%d\t%d", i, i%7*160)), total+i%7
		if i%1000 == 3 {
			kept = append(kept, strings.Split(record, "\n")...)
		}
	}
	d := jobtest.NewDir(t, "in.fa", fasta.String(), "job.py", header+`
def size(record):
    name, *lines = record.split("\n")
    return int(name[2:]), len("".join(lines))
def breaks(path, records):
    return [(path, sum(r.count("\n") for r in records))]
def job():
    ws.read_text("in.fa", record_start=">").map(size).write_text("sizes.txt")
    ws.read_text("in.fa", record_start=">").filter(lambda r: size(r)[0] % 1000 == 3).write_text("kept.txt")
    ws.read_text("in.fa", record_start=">", with_path=True).group_by().map_groups(breaks).write_text("breaks.txt")
`)
	d.Launch(0, "job.py", "--threads", "1").Want(0)
	jobtest.SameLines(t, "sizes", d.Lines("sizes.txt"), sizes)
	jobtest.SameOrder(t, "kept", d.Lines("kept.txt"), kept)
	jobtest.SameLines(t, "breaks", d.Lines("breaks.txt"), []string{fmt.Sprint("in.fa\t", total)})
}
