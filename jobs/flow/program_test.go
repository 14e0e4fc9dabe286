package flow

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
)

func TestWordCountProgram(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(5, 6))
	var text strings.Builder
	for range 40_000 {
		if r.IntN(16) == 0 { // so that long lines of ASCII alone occur too
			text.WriteString([]string{"é", "e\u0301", "語", "٣", "—", "’", "\u00a0", "²", "\x92"}[r.IntN(9)])
		}
		fmt.Fprint(&text, strings.Repeat("e_", r.IntN(9)), r.IntN(300), []string{" ", " ", ", ", "\t", "-", " ", " ", "\r\n"}[r.IntN(8)])
	}
	counts := map[string]int{}
	for _, word := range regexp.MustCompile(`[\pL\pM\p{Nd}_]+`).FindAllString(text.String(), -1) {
		counts[word]++
	}
	var want []string
	for word, n := range counts {
		want = append(want, fmt.Sprint(word, "\t", n))
	}
	d, program := jobtest.NewDir(t, "in", text.String()), jobtest.Build(t, "examples/flow/wordcount")
	start := func(ranks int, args string) jobtest.Result {
		return d.Start(jobtest.Command{Ranks: ranks, Program: program, Args: strings.Fields(args + " --set input=in --set output=out")}).Wait()
	}
	for ranks, args := range map[int]string{0: "run", 2: "--checkpoint saved", 3: "--set streams.pairs.transport=mpi"} {
		start(ranks, args+" --overwrite").Want(0)
		jobtest.SameLines(t, args, d.Lines("out"), want)
	}
	start(0, "run").Want(2, "--overwrite")
	start(2, "--set inptu=x").Want(2, `unknown parameter "inptu" (did you mean "input"?)`)
	start(0, "job.toml").Want(2, `unexpected argument "job.toml"`)
	for args, says := range map[string]string{"check": "wordcount: ok: 2 filters", "plan": "pairs", "sbatch": " run --set input=in", "--help": "examples/data/*.txt"} {
		if got := start(0, args).Want(0).Stdout; !strings.Contains(got, says) {
			t.Errorf("%s does not say %q:\n%s", args, says, got)
		}
	}
}

// The built-in classifier shares no code with the example. Points on a small
// grid give it many ties.
func TestKNNProgram(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(7, 8))
	var train, test strings.Builder
	for range 200 {
		fmt.Fprintf(&train, "%d,%d,%c\n", r.IntN(12), r.IntN(12), 'a'+r.IntN(4))
		fmt.Fprintf(&test, "%d,%d\n", r.IntN(12), r.IntN(12))
	}
	d, program := jobtest.NewDir(t, "train", train.String(), "test", test.String()), jobtest.Build(t, "examples/flow/knn")
	w := jobtest.World{}
	w.Sets = []string{"train=" + d.Path("train"), "test=" + d.Path("test"), "k=4", "output=-"}
	jobtest.Check(t, os.Symlink(jobtest.Repository(t, "examples/knn/job.toml"), d.Path("job.toml")))
	c := jobtest.Command{Ranks: 3, Program: program}
	for _, set := range w.Sets {
		c.Args = append(c.Args, "--set", set)
	}
	jobtest.SameLines(t, "labels", jobtest.Lines(d.Start(c).Wait().Want(0).Stdout), jobtest.Lines(d.Run(w).Want(0).Stdout))
	d.Start(jobtest.Command{Program: program, Args: []string{"--set", "k=many"}}).Wait().Want(2, "--set k=many: ")
}

func TestBesideStartsAtTheCallersFolder(t *testing.T) {
	got := Beside("../../go.mod")
	if !filepath.IsAbs(got) { // -trimpath
		got = jobtest.Repository(t, got)
	}
	if want := jobtest.Repository(t, "go.mod"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestExamplesAreShort(t *testing.T) {
	for name, most := range map[string]int{"wordCount": 15, "knn": 60} {
		files, lines := token.NewFileSet(), 0
		file, err := parser.ParseFile(files, jobtest.Repository(t, "examples/flow/"+strings.ToLower(name)+"/main.go"), nil, 0)
		jobtest.Check(t, err)
		for _, decl := range file.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok && fn.Name.Name == name {
				lines = files.Position(fn.End()).Line - files.Position(fn.Pos()).Line + 1
			}
		}
		if lines == 0 || lines > most {
			t.Errorf("%s has %d lines, want up to %d", name, lines, most)
		}
	}
}
