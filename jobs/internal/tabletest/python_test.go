package tabletest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/filters/python"
	"github.com/watershed-hpc/watershed/jobs/internal/driver"
	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
)

// pyJob makes a job that reads "in.*", from lines such as `name from: key = value; key = value`.
// A name with a point is a file to write, and any other is a filter, by default the function of that name.
func pyJob(t *testing.T, input, data, code string, steps ...string) jobtest.Dir {
	t.Setenv(python.Variable, jobtest.TableTool(t, "python"))
	text := "edition = 2\n"
	for i, step := range steps {
		head, keys, _ := strings.Cut(step, ":")
		name, from, _ := strings.Cut(head, " ")
		switch {
		case from == "":
			text += fmt.Sprintf("[streams.s%d]\nread = \"${job_dir}/%s\"\nto = %q\n[filters.%s]\n", i, input, name, name)
		case strings.Contains(name, "."):
			text += fmt.Sprintf("[streams.s%d]\nfrom = %q\nwrite = \"${job_dir}/%s\"\n", i, from, name)
		default:
			text += fmt.Sprintf("[filters.%s]\nfrom = %s\n", name, strings.ReplaceAll(fmt.Sprintf("%q", strings.Split(from, ",")), " ", ","))
		}
		if !strings.Contains(name, ".") && !strings.Contains(keys, "use =") {
			text += fmt.Sprintf("use = \"python\"\nfunction = \"${job_dir}/f.py:%s\"\n", name)
		}
		text += strings.ReplaceAll(keys, ";", "\n") + "\n"
	}
	const prelude = `import os, time, watershed_hpc as ws
def note(text):
    with open(os.path.dirname(__file__) + "/notes", "a") as f: print(text, file=f)
`
	return jobtest.NewDir(t, "job.toml", text, input, data, "f.py", prelude+code)
}

func pyLines(n int, line func(i int) string) (lines []string) {
	for i := range n {
		if text := line(i); text != "" {
			lines = append(lines, text)
		}
	}
	return lines
}

func pyDocs(n int) string {
	return jobtest.Text(pyLines(n, func(i int) string { return fmt.Sprintf(`{"n": %d, "site": "s%d"}`, i, i%3) }))
}

func TestPythonLosesOnlyTheRecordsThatFail(t *testing.T) {
	d := pyJob(t, "in.jsonl", pyDocs(3000), `
def twice(d):
    if d["n"] == 5: raise ValueError("five")
    if d["n"] == 1500: os._exit(3)
    yield {"n": d["n"]}
    if d["n"] == 2500:
        yield from [{"n": -1}] * 20000
        raise ValueError("late")
    yield {"n": d["n"] + 0.5}
def last(d):
    ws.count("calls")
    d["n"] *= 2
    if d["n"] == 4001: os.abort()
    if d["n"] == 21: time.sleep(1000)
    return {"n": {1} if d["n"] == 31 else int(d["n"])}
`, `twice: mode = "flat_map"; max_failures = 3`, `last twice: max_failures = 3; timeout = "2s"`,
		"out.jsonl last", "a.txt twice.failed", "b.txt last.failed")
	d.Run(jobtest.World{Options: driver.Options{Stats: d.Path("stats")}}).Want(0, "6 records failed", "twice.failed", "last.failed")
	jobtest.SameOrder(t, "rows", d.Lines("out.jsonl"), pyLines(6000, func(i int) string {
		if slices.Contains([]int{5, 1500, 2500}, i/2) || i == 4001 || i == 21 || i == 31 {
			return ""
		}
		return fmt.Sprintf(`{"n":%d}`, i)
	}))
	for file, want := range map[string][]string{
		"a.txt": {"ValueError: five", "line 6, in twice", "status 3\t{\"n\": 1500,", "\t{\"n\": 2500,"},
		"b.txt": {"SIGABRT", "\t{\"n\":2000.5}", "timed out after 2s", "\t{\"n\":10.5}", "of type set", "\t{\"n\":15.5}"},
	} {
		for _, text := range want {
			if got := d.Read(file); !strings.Contains(got, text) || len(jobtest.Lines(got)) != 3 {
				t.Errorf("%s lacks %q:\n%s", file, text, got)
			}
		}
	}
}

func TestOthersTakeOverTheShareOfASlowFunction(t *testing.T) {
	const rows = 40_000
	d := pyJob(t, "in.jsonl", pyDocs(rows), `
def slow(d):
    if d["n"] == 15_000: note("from the first half")
    for _ in range(2000 if d["n"] == 0 else 0):
        if os.path.exists(os.path.dirname(__file__) + "/notes"): break
        time.sleep(0.01)
    else: assert d["n"] > 0, "nobody has taken over"
    return {"n": d["n"]}
`, `slow: types = { n = "int" }`, `all slow: use = "aggregate"; columns = ["count()", "sum(n)"]`, "out.txt all")
	d.Run(jobtest.World{Ranks: 2}).Want(0)
	jobtest.SameOrder(t, "totals", d.Lines("out.txt"), []string{fmt.Sprint(rows, "\t", rows*(rows-1)/2)})
}

// Marshalled, a small number takes two and a half times the room of its JSON.
func TestPythonGetsRowsThatOutgrowTheSharedMemory(t *testing.T) {
	sizes := []int{3, 600_000, 200_000, 5, 1_500_000, 0, 300_000, 300_000, 300_000, 7}
	d := pyJob(t, "in.jsonl", jobtest.Text(pyLines(len(sizes), func(i int) string {
		return fmt.Sprintf(`{"n":[%s1]}`, strings.Repeat(fmt.Sprint(i, ","), sizes[i]))
	})), `def total(d): return sum(d["n"])`, "total", "out.txt total")
	d.Run(jobtest.World{}).Want(0)
	jobtest.SameOrder(t, "sums", d.Lines("out.txt"), pyLines(len(sizes), func(i int) string { return fmt.Sprint(i*sizes[i] + 1) }))
}

func TestPythonRetriesAFreshRowAndNamesWhatFailed(t *testing.T) {
	d := pyJob(t, "in.jsonl", pyDocs(100), `
def keep(d): return d["n"] > 40
def flaky(d, seen=set()):
    n = d["n"]
    d["n"] += 1
    ws.count("calls")
    if n == 50 and (n not in seen or "BROKEN" in os.environ):
        seen.add(n)
        raise OSError("busy")
    return d["n"]
`, `keep: mode = "filter"`, "flaky keep: retries = 1", "out.txt flaky")
	d.Run(jobtest.World{}).Want(0, "calls: 59\n")
	jobtest.SameOrder(t, "rows", d.Lines("out.txt"), pyLines(59, func(i int) string { return fmt.Sprint(i + 42) }))
	t.Setenv("BROKEN", "1")
	d.Run(jobtest.World{Options: driver.Options{Overwrite: true}}).
		Want(1, `filter "flaky", attempt 2 of 2`, "in.jsonl:51: OSError: busy", `the record: {"n": 50,`)
}

func TestPythonBuildsAClassOnceInEachWorker(t *testing.T) {
	d := pyJob(t, "in.jsonl", pyDocs(30000), `
class Model:
    def __init__(self): note("built")
    def __call__(self, d): return {"site": d["site"], "x": d["n"] % 10}
def late(d): return d["n"] >= 20000
`, `late: mode = "filter"`, "Model late", `sum Model: use = "aggregate"; by = ["site"]; columns = ["x = sum(x)"]`, "out.csv sum")
	w := jobtest.World{Ranks: 2, Options: driver.Options{Checkpoint: d.Path("saved"), Incremental: true}}
	d.Run(w).Want(0, `learning the columns of "Model"`)
	var sums [3]int
	for n := 20000; n < 30000; n++ {
		sums[n%3] += n % 10
	}
	jobtest.SameLines(t, "sums", d.Lines("out.csv"), append(pyLines(3, func(i int) string { return fmt.Sprintf("s%d,%d", i, sums[i]) }), "site,x"))
	built := len(d.Lines("notes"))
	if built > 2 {
		t.Errorf("two workers have built it %d times", built)
	}
	d.Write("job.toml", strings.Replace(d.Read("job.toml"), "sum(x)", "max(x)", 1))
	d.Write("f.py", d.Read("f.py")) // only its content counts
	if r := d.Run(w).Want(0); strings.Contains(r.Stderr, "learning") {
		t.Errorf("the columns were not saved:\n%s", r.Stderr)
	}
	jobtest.SameLines(t, "maxima", d.Lines("out.csv"), []string{"site,x", "s0,9", "s1,9", "s2,9"})
}

func TestPythonForgetsASampleAndRefusesWhatDoesNotFitIt(t *testing.T) {
	d := pyJob(t, "in.jsonl", pyDocs(9000), `
class First:
    def __init__(self): self.seen = set()
    def __call__(self, d):
        if d["n"] not in self.seen:
            self.seen.add(d["n"])
            yield {"n": "text" if d["n"] == 8999 and "ODD" in os.environ else d["n"]}
`, `First: mode = "flat_map"; max_failures = 9`, "out.csv First")
	d.Run(jobtest.World{}).Want(0)
	jobtest.SameOrder(t, "rows", d.Lines("out.csv")[1:], pyLines(9000, func(i int) string { return fmt.Sprint(i) }))
	t.Setenv("ODD", "1")
	d.Run(jobtest.World{Options: driver.Options{Overwrite: true}}).Want(1, "in.jsonl:9000: ", "'text' is not of type int", "types=")
}

func TestPythonValuesKeepTheirTypes(t *testing.T) {
	d := pyJob(t, "in.txt", "a\\tb\tc\n", `
from datetime import *
from decimal import Decimal
ROW = {"big": 2**100, "huge": 10**50, "nan": float("nan"), "bytes": b"\0\xff\n", "day": date(1900, 2, 28), "none": None,
    "at": datetime(2024, 1, 31, 1, 2, 3, 4, timezone.utc), "wall": datetime(1, 1, 1), "clock": time(1, 2), "cost": Decimal("-1.25"),
    "lists": [[1, None], []], "nested": {"b": [b"x"], "d": date(2000, 1, 1), "f": [1e300, float("inf")]}, "map": {1: "a"},
    "text": "t\tn\nr\r\\ é", "empty": "", "yes": True}
def make(line): return {**ROW, "line": line}
def free(line): return make(line)
def flat(row): return {**row, "map": None}
def same(row):
    return "same" if repr(row) == repr(make("a\\tb\tc")) else repr(row)
def groups(key, rows): return [same(row) for row in rows]
def arrow(table): return table.drop_columns(["huge"])
def back(row): return same({**ROW, **row})
`, "make", `order make: use = "sort"; by = ["big"]`, "same order", "a.txt same",
		"free", `groups free: mode = "groups"; by = ["day"]`, "b.txt groups", "flat free", "c.jsonl flat",
		`arrow order: mode = "batches"; batch_format = "arrow"`, `again arrow: use = "sort"; by = ["day"]`, "back again", "d.txt back")
	d.Run(jobtest.World{}).Want(0)
	for _, file := range []string{"a.txt", "b.txt", "d.txt"} {
		jobtest.SameOrder(t, file, d.Lines(file), []string{"same"})
	}
	if got := d.Read("c.jsonl"); !strings.HasPrefix(got, `{"big":1267650600228229401496703205376,`) || !strings.Contains(got, `"day":"1900-02-28"`) {
		t.Errorf("got %s", got)
	}
}

func TestPythonSplitsGroupsAndBatches(t *testing.T) {
	const n = 120000 // so that a group does not fit in one message
	d := pyJob(t, "in.csv", "n,site\n"+jobtest.Text(pyLines(n, func(i int) string { return fmt.Sprintf("%d,site-with-a-long-name-%d", i, min(i%40, 2)) })), `
def small(d): return d["n"] < 100
def total(site, rows): return {"site": site[-1], "sum": sum(r["n"] for r in rows)}
def square(rows):
    assert len(rows) <= 8
    if any(r.pop("site") and r["n"] == 13 for r in rows): raise ValueError
    if any(r["n"] == 77 for r in rows): os._exit(1)
    return [{"n": r["n"], "square": "x" if r["n"] == 40 else r["n"] ** 2} for r in rows]
`, `small: mode = "split"`, `total small.rest: mode = "groups"; by = ["site"]`, "sums.jsonl total",
		`square small.out: mode = "batches"; batch_size = 8; max_failures = 3; types = { n = "int", square = "float" }`, "squares.csv square")
	d.Run(jobtest.World{Slots: 2}).Want(0, "3 records failed")
	var sums [3]int
	for i := 100; i < n; i++ {
		sums[min(i%40, 2)] += i
	}
	jobtest.SameLines(t, "sums", d.Lines("sums.jsonl"), pyLines(3, func(i int) string { return fmt.Sprintf(`{"site":"%d","sum":%d}`, i, sums[i]) }))
	jobtest.SameLines(t, "squares", d.Lines("squares.csv")[1:], pyLines(100, func(i int) string {
		if i == 13 || i == 77 || i == 40 {
			return ""
		}
		return fmt.Sprintf("%d,%d.0", i, i*i)
	}))
}

func TestPythonNeighboursShareAProcessButNoRow(t *testing.T) {
	d := pyJob(t, "in.jsonl", pyDocs(3), `
def first(d): return {"pid": os.getpid(), "marks": []}
def left(d):
    d["marks"].append(1)
    return {"marks": d["marks"], "shared": d["pid"] == os.getpid()}
right = left
def both(d): return d
def dated(d): return {"day": __import__("datetime").date(2000, 1, 2)}
def year(d): return d["day"].year
`, "first", "left first", "right first", "both left,right", "out.jsonl both",
		"dated first", "days.jsonl dated", "year dated: instances = 1", "years.txt year")
	d.Run(jobtest.World{}).Want(0)
	jobtest.SameLines(t, "rows", d.Lines("out.jsonl"), slices.Repeat([]string{`{"marks":[1],"shared":true}`}, 6))
	jobtest.SameLines(t, "days", d.Lines("days.jsonl"), slices.Repeat([]string{`{"day":"2000-01-02"}`}, 3))
	jobtest.SameLines(t, "years", d.Lines("years.txt"), slices.Repeat([]string{"2000"}, 3))
}

func TestPythonThatCannotStartSaysWhy(t *testing.T) {
	d := pyJob(t, "in.txt", "a\n", "import no_such_module\n", "f: max_failures = 5", "out.txt f")
	d.Run(jobtest.World{}).Want(1, "cannot load", "line 4", "No module named 'no_such_module'")
	d.Write("old/watershed_hpc/__init__.py", "")
	t.Setenv("PYTHONPATH", d.Path("old"))
	d.Run(jobtest.World{}).Want(1, "old/watershed_hpc", "do not fit")
	t.Setenv(python.Variable, os.DevNull)
	d.Run(jobtest.World{}).Want(1, "--python /dev/null")
}

func TestThePackagesBytecodeIsKeptButNeverNeeded(t *testing.T) {
	d := pyJob(t, "in.txt", "a\n", "def f(line): raise OSError(line)\n", "f", "out.txt f")
	t.Setenv("XDG_CACHE_HOME", d.Path("cache"))
	t.Setenv("PYTHONDONTWRITEBYTECODE", "")
	run := func() {
		t.Helper()
		if said := d.Run(jobtest.World{}).Want(1, "OSError: a", "line 4, in f").Stderr; strings.Contains(said, "watershed_hpc") {
			t.Errorf("the traceback has our own frames:\n%s", said)
		}
	}
	run()
	kept, _ := filepath.Glob(d.Path("cache/watershed/*/*/watershed_hpc._steps"))
	if len(kept) != 1 {
		t.Fatalf("the cache has %q", kept)
	}
	code, err := os.ReadFile(kept[0])
	jobtest.Check(t, err)
	elsewhere := bytes.ReplaceAll(code, []byte("/proc/"), []byte("/prev/")) // as another process leaves it
	jobtest.Check(t, os.WriteFile(kept[0], elsewhere, 0o666))
	run()
	if now, _ := os.ReadFile(kept[0]); !bytes.Equal(now, elsewhere) {
		t.Error("the module was compiled again")
	}
	jobtest.Check(t, os.Truncate(kept[0], int64(len(code)/2)))
	run()
	t.Setenv("XDG_CACHE_HOME", d.Path("in.txt"))
	run()
}

func TestPythonRowsAreWrittenAsPythonWouldWriteThem(t *testing.T) {
	d := pyJob(t, "in.txt", "1\n", `
import json, random, struct
def rows(seed):
    r = random.Random(seed)
    def text(): return "".join(r.choices(r.choice(["ab", 'abcdefgh"\\\n\t\x00\x1f\x7f\b\f\r\u00e9\ud7ff\ud800\U0001f600']), k=r.randrange(30)))
    def value(depth):
        return r.choice([text, lambda: r.choice([None, True, False, 0.0, -0.0, 1e16, 1e15, 1e-4, 1e-5, float("nan"), float("-inf"), float("inf"), -2**63, 2**63]),
            lambda: r.randrange(-1, 2) * r.getrandbits(r.randrange(1, 200)), lambda: struct.unpack("d", r.randbytes(8))[0], r.random,
            lambda: [value(depth + 1) for _ in range(r.randrange(3))], lambda: row(depth + 1)][:7 - 2 * (depth > 3)])()
    def row(depth): return {text(): value(depth) for _ in range(r.randrange(4))}
    made = [row(0) for _ in range(2000)]
    note("\n".join(json.dumps(row, ensure_ascii=False, separators=(",", ":")) for row in made).encode(errors="backslashreplace").decode())
    return made
`, `rows: mode = "flat_map"`, "out.jsonl rows")
	d.Run(jobtest.World{}).Want(0)
	jobtest.SameOrder(t, "rows", d.Lines("out.jsonl"), d.Lines("notes"))
}

func TestPythonLearnsColumnsBehindAShuffleAndWithoutRows(t *testing.T) {
	d := pyJob(t, "in.jsonl", pyDocs(3000), `
def large(d): return [{**d, "share": 1 / (d["n"] - 999)}] if d["n"] > 500 else []
def never(d): return False
`, `count: use = "aggregate"; by = ["site"]; columns = ["n = count()"]`, `large count: mode = "flat_map"`, `never large: mode = "filter"`,
		"none.csv never", `big large: use = "select"; where = "share == 1"`, "big.csv big")
	d.Run(jobtest.World{}).Want(0)
	jobtest.SameLines(t, "rows", d.Lines("big.csv"), []string{"site,n,share", "s0,1000,1.0", "s1,1000,1.0", "s2,1000,1.0"})
	jobtest.SameLines(t, "no rows", d.Lines("none.csv"), []string{"site,n,share"})
}

func TestPythonFunctionsMayReturnFrames(t *testing.T) {
	d := pyJob(t, "in.jsonl", pyDocs(9), `
import pandas, pyarrow
def totals(key, rows):
    return pandas.DataFrame(rows).groupby("site").sum()
def both(row):
    return pyarrow.table({"site": [row["site"]] * 2, "n": [row["n"], -row["n"]]})
`, `totals: mode = "groups"; by = ["site"]`, `both totals: mode = "flat_map"`, "out.csv both")
	d.Run(jobtest.World{}).Want(0)
	jobtest.SameLines(t, "rows", d.Lines("out.csv"), []string{"site,n", "s0,9", "s0,-9", "s1,12", "s1,-12", "s2,15", "s2,-15"})
}
