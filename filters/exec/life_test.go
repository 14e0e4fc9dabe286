package exec_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	osexec "os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/filtertest"
	"github.com/watershed-hpc/watershed/streams"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const deadline = time.Minute

// An instance is driven by hand, to show what happens between the engine's calls.
type instance struct {
	filters.Filter
	t      testing.TB
	lines  []string
	sink   func(*streams.Batch) error
	woken  chan struct{}
	cancel context.CancelFunc
}

func start(t testing.TB, o options, perFile bool) *instance {
	ctx, cancel := context.WithTimeout(context.Background(), deadline)
	in := &instance{t: t, woken: make(chan struct{}, 1), cancel: cancel}
	in.sink = func(b *streams.Batch) error {
		for i := range b.Len() {
			in.lines = append(in.lines, string(b.Line(i)))
		}
		return nil
	}
	var err error
	in.Filter, err = filtertest.Spec(t, "exec", o).Start(&filters.Context{
		Context: ctx, Instances: 1, PerFile: perFile, Memory: 1 << 20, MaxRecord: 1 << 20, Scratch: os.TempDir(),
		Out:  []*streams.Writer{streams.NewWriter(1<<20, func(b *streams.Batch) error { return in.sink(b) })},
		Path: func(o streams.Origin) string { return strings.Repeat("f", o.File) },
		Warn: func(message string) { t.Errorf("warning: %s", message) },
		Wake: func() {
			select {
			case in.woken <- struct{}{}:
			default:
			}
		},
		Count: func(string, int64) {},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = in.Close(); cancel() })
	return in
}

func (in *instance) feed(file int, lines ...string) error {
	var b streams.Batch
	b.SetText([]byte(strings.Join(lines, "\n")+"\n"), streams.Origin{File: file})
	return in.Process(0, &b)
}

// await answers wake-ups until there are n lines or an error.
func (in *instance) await(n int) error {
	for len(in.lines) < n {
		select {
		case <-in.woken:
		case <-time.After(deadline):
			in.t.Fatalf("no wake-up after the lines %q", in.lines)
		}
		if err := in.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func TestOutputBetweenCalls(t *testing.T) {
	in := start(t, shell(`read x; sleep 0.05; echo "got $x"; read x; exit 3`), false)
	if err := errors.Join(in.feed(0, "a"), in.await(1)); err != nil || in.lines[0] != "got a" {
		t.Fatal(err, in.lines)
	}
	err := in.feed(0, "b")
	if err == nil {
		err = in.await(2)
	}
	expectError(t, err, "status 3")
}

func TestEarlyExitVotesToHalt(t *testing.T) {
	in := start(t, command("head", "-n1"), false)
	if err := in.feed(0, many...); !errors.Is(err, filters.ErrHalt) || !slices.Equal(in.lines, many[:1]) {
		t.Errorf("got %v and %q", err, in.lines)
	}
}

func TestPerFile(t *testing.T) {
	for _, grouped := range []bool{false, true} {
		in := start(t, with(shell(`echo $WATERSHED_FILE $mapreduce_map_input_file; head -n2`), "grouped", grouped), true)
		err := errors.Join(in.feed(1, "a"), in.feed(1, "b"), in.feed(2, many...), in.feed(2, many...), in.feed(3, "c"), in.Finish())
		second := many[1]
		if grouped {
			second = many[0]
		}
		if want := []string{"f f", "a", "b", "ff ff", many[0], second, "fff fff", "c"}; err != nil || !slices.Equal(in.lines, want) {
			t.Errorf("grouped %v: got %v and %q, want %q", grouped, err, in.lines, want)
		}
	}
}

// family prints the ids of a shell, of a command in its pipeline, and of one
// that is in a process group of its own.
const family = `echo $$; sh -c 'echo $$; exec sleep 600' | cat & timeout 600 sh -c 'echo $$; exec sleep 600'; wait`

func expectDead(t *testing.T, pids []string) {
	t.Helper()
	for _, pid := range pids {
		for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			if err != nil || bytes.Contains(stat, []byte(") Z ")) {
				break
			}
			if time.Since(began) > deadline {
				t.Fatalf("still alive: %s", stat)
			}
		}
	}
}

func TestChildrenDie(t *testing.T) {
	for name, end := range map[string]func(*instance){
		"on Close":            func(in *instance) { _ = in.Close() },
		"when the job is off": func(in *instance) { in.cancel() },
		"during a write": func(in *instance) {
			time.AfterFunc(20*time.Millisecond, in.cancel)
			if err := in.feed(0, many...); !errors.Is(err, context.Canceled) {
				in.t.Errorf("got %v, want the context's error", err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			in := start(t, shell(family), false)
			if err := in.await(3); err != nil {
				t.Fatal(err)
			}
			end(in)
			expectDead(t, in.lines)
		})
	}
}

func TestChildrenDieWithAKilledRank(t *testing.T) {
	if os.Getenv("EXEC_TEST_RANK") != "" {
		in := start(t, shell(family), false)
		if err := in.await(3); err != nil {
			t.Fatal(err)
		}
		fmt.Println("pids", strings.Join(in.lines, " "))
		time.Sleep(deadline)
		return
	}
	rank := osexec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	rank.Env = append(os.Environ(), "EXEC_TEST_RANK=1")
	out, err := rank.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := rank.Start(); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(out).ReadString('\n')
	_ = rank.Process.Kill()
	_ = rank.Wait()
	fields := strings.Fields(line)
	if len(fields) != 4 || fields[0] != "pids" {
		t.Fatalf("the rank said %q", line)
	}
	expectDead(t, fields[1:])
}

func TestHaltedOutputStopsTheProgram(t *testing.T) {
	in := start(t, shell("yes | cat"), false)
	in.sink = func(*streams.Batch) error { return filters.ErrHalt }
	if err := in.feed(0, many...); !errors.Is(err, filters.ErrHalt) {
		t.Errorf("got %v, want a vote to halt", err)
	}
	if err := in.Finish(); err != nil {
		t.Error(err)
	}
}

func TestGrandchildHangsNothing(t *testing.T) {
	for name, script := range map[string]string{
		"holds all pipes":       "sleep 600 <&0 & echo $!",
		"floods standard error": "yes >&2 & echo $!",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result, err := run(t, shell(script), many, nil)
			if err != nil || len(result.Out[0]) != 1 || len(result.Warnings) == 0 || !strings.Contains(result.Warnings[0], "in the background") {
				t.Fatalf("got %v and %+v", err, result)
			}
			expectDead(t, result.Out[0])
		})
	}
}

func BenchmarkCat(b *testing.B) {
	in := start(b, command("cat"), false)
	in.sink = func(*streams.Batch) error { return nil }
	text := bytes.Repeat([]byte("a line of some forty bytes, as in books\n"), 1<<20/40)
	b.SetBytes(int64(len(text)))
	var batch streams.Batch
	for b.Loop() {
		batch.SetText(text, streams.Origin{})
		if err := in.Process(0, &batch); err != nil {
			b.Fatal(err)
		}
	}
}
