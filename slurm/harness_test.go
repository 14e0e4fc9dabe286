//go:build cluster

package slurm_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const patience = 3 * time.Minute

var (
	repository  = must(filepath.Abs(".."))
	batchScript = filepath.Join(repository, "slurm", "watershed.slurm")
	wordCount   = filepath.Join(repository, "examples", "wordcount", "job.toml")

	// Each gives a folder with a watershed in it.
	openMPIBuild, mpichBuild func() (string, error)
)

func TestMain(m *testing.M) {
	dir := must(os.MkdirTemp("", "watershed-builds"))
	defer os.RemoveAll(dir)
	openMPIBuild, mpichBuild = builder(dir+"/openmpi", shown("clusters.md", "make build PGO")), builder(dir+"/mpich", shown("clusters.md", "make build MPICC"))
	if err := os.Chmod(dir, 0o755); err != nil { // for the user without root
		panic(err)
	}
	dist, condaOpenMPI, condaMPICH = distMaker(dir), conda(dir, "openmpi=5"), conda(dir, "mpich=4")
	m.Run()
}

// builder types a make command in the repository, where dir stands in for bin.
func builder(dir, line string) func() (string, error) {
	return once(dir, `cd "$2"; mkdir -p bin "$1"; export MPICC=mpicc.openmpi PGO=off
		unshare --mount sh -ec 'mount --bind "$0" bin; eval "$1"' "$1" "$3"`, repository, line)
}

// shown gives the command of a page of the manual that starts so, with each pair of changes made to it.
func shown(page, start string, changes ...string) string {
	line, err := exec.Command(repository+"/docs/testdata/shown.sh", append([]string{page, start}, changes...)...).CombinedOutput()
	if err != nil {
		panic(fmt.Sprintf("%v: %s", err, line))
	}
	return strings.TrimSpace(string(line))
}

// fenced gives the block of a page that starts so.
func fenced(page, start string) string {
	text := must(os.ReadFile(filepath.Join(repository, "docs", page)))
	return string(regexp.MustCompile("(?s)\n(" + regexp.QuoteMeta(start) + ".*?)```").FindSubmatch(text)[1])
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type result struct {
	t      *testing.T
	output string
	status int
}

func (r result) want(status int, parts ...string) result {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("status %d, want %d:\n%s", r.status, status, r.output)
	}
	for _, part := range parts {
		if !strings.Contains(r.output, part) {
			r.t.Fatalf("no %q in:\n%s", part, r.output)
		}
	}
	return r
}

// once checks that the ranks did not each say the same.
func (r result) once(part string) {
	r.t.Helper()
	if n := strings.Count(r.output, part); n != 1 {
		r.t.Errorf("%q appears %d times in:\n%s", part, n, r.output)
	}
}

// A folder is where a user works: job.toml counts the words of in/ into out/.
type folder struct {
	t      *testing.T
	dir    string
	env    []string
	counts map[string]int
}

func newFolder(t *testing.T) *folder {
	f := &folder{t: t, dir: t.TempDir(), counts: map[string]int{}}
	random := rand.New(rand.NewPCG(1, 2))
	for file := range 3 {
		var text strings.Builder
		for range 60_000 {
			word := "w" + strconv.FormatInt(random.Int64N(1+random.Int64N(30_000)), 36)
			f.counts[word]++
			text.WriteString(word + []string{" ", ", ", " ", ".\n"}[random.IntN(4)])
		}
		f.write(fmt.Sprintf("in/%d.txt", file), text.String())
	}
	f.write("job.toml", strings.NewReplacer("${job_dir}/../data/*.txt", "in/*.txt", "out/wordcount", "out").Replace(string(must(os.ReadFile(wordCount)))))
	return f
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }
func (f *folder) read(name string) string { return string(must(os.ReadFile(f.path(name)))) }

func (f *folder) exists(name string) bool {
	_, err := os.Stat(f.path(name))
	return err == nil
}

func (f *folder) write(name, text string) {
	f.t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(f.path(name)), 0o755), os.WriteFile(f.path(name), []byte(text), 0o644)); err != nil {
		f.t.Fatal(err)
	}
}

// writeScripted writes a word count whose lines first pass through a shell
// command, on the given ranks.
func (f *folder) writeScripted(name, ranks, shell string) {
	job := strings.Replace(f.read("job.toml"), `to   = "split"`, `to = "script"`, 1)
	f.write(name, job+fmt.Sprintf(`
[filters.script]
use = "exec"
instances = 1
ranks = %q
shell = %q

[streams.scripted]
from = "script"
to = "split"
`, ranks, shell))
}

func (f *folder) command(args ...string) result {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.WaitDelay = f.dir, time.Second
	cmd.Env = append(cmd.Environ(), f.env...)
	out, err := cmd.CombinedOutput()
	if ctx.Err() != nil || cmd.ProcessState == nil {
		f.t.Fatalf("%q: %v\n%s", args, errors.Join(ctx.Err(), err), out)
	}
	return result{f.t, string(out), cmd.ProcessState.ExitCode()}
}

func (f *folder) wantCounts(output string) {
	f.t.Helper()
	got, lines := map[string]int{}, 0
	for _, part := range must(filepath.Glob(f.path(output + "/part-*"))) {
		for line := range strings.Lines(string(must(os.ReadFile(part)))) {
			word, count, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
			got[word], lines = must(strconv.Atoi(count)), lines+1
		}
	}
	if !maps.Equal(got, f.counts) || lines != len(f.counts) || !f.exists(output+"/_SUCCESS") {
		f.t.Fatalf("%s: wrong or unfinished counts: %d lines, for %d words", output, lines, len(f.counts))
	}
}

func (f *folder) wantNoOutput() {
	f.t.Helper()
	if f.exists("out") {
		f.t.Error("the job left an output folder")
	}
}

func (f *folder) await(what string, done func() bool) {
	f.t.Helper()
	for start := time.Now(); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Since(start) > patience {
			f.t.Fatalf("gave up waiting for %s\n%s", what, f.command("sh", "-c", "tail slurm-*.out").output)
		}
	}
}

type stats struct {
	Ranks, Hosts int
	UnitsReused  int `json:"units_reused"`
	Filters      map[string]struct{ Instances int }
	Streams      map[string]struct{ Bytes map[string]int64 }
}

// wantStats checks stats.json, and that the named transports and no others carried the pairs.
func (f *folder) wantStats(ranks, hosts int, transports ...string) (s stats) {
	f.t.Helper()
	text := f.read("stats.json")
	if err := json.Unmarshal([]byte(text), &s); err != nil || s.Ranks != ranks || s.Hosts != hosts {
		f.t.Fatalf("want %d ranks on %d hosts: %v\n%s", ranks, hosts, err, text)
	}
	for _, name := range []string{"mpi", "shm", "tcp"} {
		if n := s.Streams["pairs"].Bytes[name]; (n > 0) != slices.Contains(transports, name) {
			f.t.Errorf("%d bytes went by %s; want only %v used", n, name, transports)
		}
	}
	return s
}

// A cluster is a private Slurm with the nodes n1 to n3, and a folder that all of them see.
type cluster struct{ *folder }

var testCluster = filepath.Join(repository, "slurm", "testcluster.sh")

func newCluster(t *testing.T, build func() (string, error)) cluster {
	t.Parallel()
	bin, err := build()
	if err != nil {
		t.Fatal(err)
	}
	c := cluster{newFolder(t)}
	// Not under t.TempDir, whose names can be too long for a socket.
	c.env = []string{"CLUSTER_DIR=" + must(os.MkdirTemp("", "cluster")), "PATH=" + bin + ":" + os.Getenv("PATH")}
	c.command(testCluster, "up").want(0)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.command("sh", "-c", `tail -n 20 "$CLUSTER_DIR"/slurmd-*.log`).output)
		}
		c.command(testCluster, "down").want(0)
	})
	return c
}

// run runs a line of bash on the login node, with SCRIPT naming the batch script.
func (c cluster) run(line string) result {
	c.t.Helper()
	return c.command(testCluster, "run", "env", "SCRIPT="+batchScript, "bash", "-c", line)
}

func (c cluster) submit(args string) (id string) {
	c.t.Helper()
	return c.run("sbatch " + args).job()
}

// job gives the id of the job that a line has submitted.
func (r result) job() string {
	r.t.Helper()
	const said = "Submitted batch job "
	_, id, _ := strings.Cut(r.want(0, said).output, said)
	return strings.TrimSpace(id)
}

var endedJob = regexp.MustCompile(`JobState=(?:COMPLETED|FAILED|CANCELLED) .* ExitCode=(\d+):(\d+) `)

// wait gives a job's log and status, sooner than sbatch --wait would.
func (c cluster) wait(id string) result {
	c.t.Helper()
	var codes []string
	c.await("job "+id, func() bool {
		codes = endedJob.FindStringSubmatch(c.run("scontrol -o show job " + id).output)
		return codes != nil
	})
	status := must(strconv.Atoi(codes[1]))
	if signal := must(strconv.Atoi(codes[2])); signal > 0 {
		status = 128 + signal
	}
	return result{c.t, c.read("slurm-" + id + ".out"), status}
}

func (c cluster) sbatch(args string) result {
	c.t.Helper()
	return c.wait(c.submit(args))
}
