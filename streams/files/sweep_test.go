package files

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestHeartbeat(t *testing.T) {
	enter(t, nil)
	synctest.Test(t, func(t *testing.T) {
		name, past := staged(t, "out", false).Outputs()[0].Staging, time.Unix(1e6, 0)
		must(os.Chtimes(name, past, past))
		time.Sleep(heartbeat + time.Second)
		if get(os.Stat(name)).ModTime().Equal(past) {
			t.Error("the staging was not touched")
		}
	})
}

// commitAs leaves the commit that o recorded and did not carry out.
func commitAs(t *testing.T, o owner) {
	c := &Commit{owner: o}
	must(c.addTarget(Destination{Path: "out"}))
	must(c.makeStaging(c.targets[0]))
	must(writeParts(c.Outputs()[0], "theirs"))
	must(get(c.prepare(t.Context(), []int{1})).record())
}

func TestCommitOfAnotherHost(t *testing.T) {
	enter(t, nil)
	synctest.Test(t, func(t *testing.T) {
		commitAs(t, owner{"far", "1", "1", "x"})
		start := time.Now()
		_, err := Stage(t.Context(), destinations("out"), nil, false)
		wantError(t, err, "which is now complete")
		if time.Since(start) < commitWithin {
			t.Error("the other run was given no time")
		}
	})
	wantTree(t, tree{}.published("out", "theirs"))
}

func TestCommitOfALiveRun(t *testing.T) {
	enter(t, nil)
	o := newOwner()
	running.Store(o.run, true)
	defer running.Delete(o.run)
	commitAs(t, o)
	before := survey(true)
	synctest.Test(t, func(t *testing.T) {
		_, err := Stage(t.Context(), destinations("out"), nil, true)
		wantError(t, err, "is publishing it")
	})
	wantTree(t, before)
}

func TestCommitInAMovedFolder(t *testing.T) {
	enter(t, tree{"was/": ""})
	top := get(os.Getwd())
	t.Chdir("was")
	commitAs(t, newOwner())
	t.Chdir(top)
	must(os.Rename("was", "is"))
	_, err := Stage(t.Context(), destinations("is/out"), nil, false)
	wantError(t, err, "which is now complete")
	wantTree(t, tree{}.published("is/out", "theirs"))
}

func TestDamagedIntent(t *testing.T) {
	enter(t, nil)
	commitAs(t, newOwner())
	must(os.WriteFile(get(filepath.Glob(stagingPrefix + "*/intent"))[0], []byte("junk"), 0o666))
	before := survey(true)
	_, err := Stage(t.Context(), destinations("out"), nil, true)
	wantError(t, err, "is damaged")
	wantTree(t, before)
}

// A run on NFS may die between linking a file and unlinking it.
func TestHalfARename(t *testing.T) {
	enter(t, tree{"from": "x"})
	must(os.Link("from", "to"))
	must(renameWithoutFlag("from", "to"))
	wantTree(t, tree{"to": "x"})
}

// elsewhere plants the staging of a run on another host.
func elsewhere(dest string, silent time.Duration) string {
	name := owner{"far", "1", "1", fmt.Sprint(int(silent))}.stagingName(dest)
	tree{name + "/new/part-00000": ""}.plant()
	must(os.Chtimes(name, time.Time{}, time.Now().Add(-silent)))
	return name
}

func TestStagingOfOtherHosts(t *testing.T) {
	enter(t, nil)
	busy, quiet, stale, unrelated := elsewhere("out", 0), elsewhere("out", 5*time.Minute), elsewhere("out", time.Hour), elsewhere("other", 48*time.Hour)
	wantLeft := func(want map[string]bool) {
		t.Helper()
		for name, want := range want {
			if _, err := os.Stat(name); (err == nil) != want {
				t.Errorf("%s: left is %v, want %v", name, err == nil, want)
			}
		}
	}
	c := staged(t, "out", false)
	wantLeft(map[string]bool{busy: true, quiet: true, stale: false, unrelated: true})
	must(os.Chtimes(busy, time.Time{}, time.Now().Add(time.Minute))) // however slow this test is
	must(c.Publish(t.Context(), []int{0}))
	wantLeft(map[string]bool{busy: true, quiet: false, unrelated: true})
}

const holdVariable = "WATERSHED_TEST_HOLD_STAGING"

// holdStaging is another process, which stages output and waits.
func holdStaging(path string) {
	o := get(Stage(context.Background(), destinations(path), nil, false)).Outputs()[0]
	must(writeParts(o, "held"))
	fmt.Println(o.Staging)
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

func TestKilledProcess(t *testing.T) {
	enter(t, nil)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, get(os.Executable()))
	cmd.Env = append(os.Environ(), holdVariable+"=out")
	defer get(cmd.StdinPipe()).Close()
	output := bufio.NewReader(get(cmd.StdoutPipe()))
	must(cmd.Start())
	held := strings.TrimSpace(get(output.ReadString('\n')))

	must(os.Chtimes(held, time.Time{}, time.Now().Add(-time.Hour))) // as if suspended
	must(staged(t, "out", false).Discard())
	wantTree(t, tree{held + "/new/part-00000": "held"})

	must(cmd.Process.Kill())
	_ = cmd.Wait()
	must(staged(t, "beside", false).Discard())
	wantTree(t, tree{})
}
