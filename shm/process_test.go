package shm

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/streamtest"
)

// childDir is set in a process that runs one test on behalf of its parent.
const childDir = "WATERSHED_SHM_TEST_DIR"

func child(t *testing.T, dir string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=3m")
	cmd.Env = append(os.Environ(), childDir+"="+dir)
	return cmd
}

// twoProcesses returns in this process as rank 0, and in a child as rank 1.
func twoProcesses(t *testing.T) (dir string, peers streams.Peers, other *exec.Cmd) {
	if dir = os.Getenv(childDir); dir != "" {
		return dir, pipePeers(1, os.NewFile(3, "parent")), nil
	}
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	mine, theirs := os.NewFile(uintptr(fds[0]), "child"), os.NewFile(uintptr(fds[1]), "parent")
	defer theirs.Close()
	t.Cleanup(func() { _ = mine.Close() })
	dir = t.TempDir()
	other = child(t, dir)
	other.ExtraFiles, other.Stdout = []*os.File{theirs}, new(bytes.Buffer)
	if err := other.Start(); err != nil {
		t.Fatal(err)
	}
	return dir, pipePeers(0, mine), other
}

func pipePeers(rank int, pipe io.ReadWriter) streams.Peers {
	out, in := gob.NewEncoder(pipe), gob.NewDecoder(pipe)
	return streams.Peers{Rank: rank, Hosts: oneHost(2), AllGather: func(mine []byte) ([][]byte, error) {
		all := make([][]byte, 2)
		all[rank] = mine
		return all, errors.Join(out.Encode(mine), in.Decode(&all[1-rank]))
	}}
}

// openAs opens one rank of a job whose other ranks are elsewhere.
func openAs(t *testing.T, dir string, peers streams.Peers) (*streamtest.End, error) {
	ends, err := streamtest.Connect(t, transportIn(dir), oneHost(1), func(p *streams.Peers) {
		p.Rank, p.Hosts, p.AllGather = peers.Rank, peers.Hosts, peers.AllGather
	})
	return ends[0], err
}

func TestTwoProcesses(t *testing.T) {
	dir, peers, other := twoProcesses(t)
	streamtest.Rank(t, transportIn(dir), peers)
	if other != nil && other.Wait() != nil {
		t.Errorf("rank 1 failed:\n%s", other.Stdout)
	}
}

func TestSendToKilledPeerEndsOnClose(t *testing.T) {
	dir, peers, other := twoProcesses(t)
	end, err := openAs(t, dir, peers)
	if err != nil {
		t.Fatal(err)
	}
	if other == nil {
		_ = unix.Kill(os.Getpid(), unix.SIGKILL)
	}
	_ = other.Wait()
	sent := make(chan error)
	go func() { sent <- end.Send(1, make([]byte, 2*maxInbox)) }()
	for ring := end.Sender.(*endpoint).links[1].ring; ring.waiting.Load() == 0; {
		select {
		case err := <-sent:
			t.Fatalf("Send returned %v without waiting", err)
		case <-time.After(time.Millisecond):
		}
	}
	if err := end.Close(); err != nil {
		t.Error(err)
	}
	wantError(t, <-sent, "closed")
	wantNoTrace(t, dir)
}

func TestPeerRemovesTheNameOfAKilledRank(t *testing.T) {
	dir, peers, other := twoProcesses(t)
	gather, calls := peers.AllGather, 0
	peers.AllGather = func(mine []byte) ([][]byte, error) {
		if calls++; calls == 2 && other == nil {
			_ = unix.Kill(os.Getpid(), unix.SIGKILL)
		}
		return gather(mine)
	}
	if _, err := openAs(t, dir, peers); err == nil {
		t.Error("it opened")
	}
	_ = other.Wait()
	wantNoTrace(t, dir)
}

// onTmpfs runs test on a real file system of the given size, which a child
// mounts in namespaces of its own.
func onTmpfs(t *testing.T, size string, test func(dir string)) {
	if dir := os.Getenv(childDir); dir != "" {
		if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size="+size); err != nil {
			t.Skipf("cannot mount: %v", err)
		}
		test(dir)
		return
	}
	var out bytes.Buffer
	cmd := child(t, t.TempDir())
	cmd.Stdout, cmd.Stderr = &out, &out
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := cmd.Start(); err != nil {
		t.Skipf("no user namespaces: %v", err)
	}
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	if bytes.Contains(out.Bytes(), []byte("--- SKIP")) {
		t.Skip(&out)
	}
}

func TestTwoFullHostsFit64MiB(t *testing.T) {
	onTmpfs(t, "64m", func(dir string) {
		first, second := connect(t, dir, oneHost(128)), connect(t, dir, oneHost(128))
		if free, err := freeSpace(dir); free < 32<<20 || free > 48<<20 {
			t.Errorf("%d bytes are free: %v", free, err)
		}
		allToOne(t, first, 4, 100<<10)
		allToOne(t, second, 20, 3<<10)
	})
}

func TestSmallestInbox(t *testing.T) {
	onTmpfs(t, "512k", func(dir string) { allToOne(t, connect(t, dir, oneHost(8)), 200, 40<<10) })
}

func TestTinyFolder(t *testing.T) {
	onTmpfs(t, "64k", func(dir string) {
		_, err := streamtest.Connect(t, transportIn(dir), oneHost(8), nil)
		wantError(t, err, "and 64 KiB is free")
		wantNoTrace(t, dir)
	})
}

func TestFolderFillsUpDuringOpen(t *testing.T) {
	onTmpfs(t, "1m", func(dir string) {
		filler := filepath.Join(dir, "filler")
		_, err := streamtest.Connect(t, transportIn(dir), oneHost(4), func(p *streams.Peers) {
			gather := p.AllGather
			p.AllGather = func(mine []byte) ([][]byte, error) {
				if p.Rank == 0 && len(mine) > 1 { // the offer, which was made with all still free
					wantError(t, os.WriteFile(filler, make([]byte, 2<<20), 0o600), "no space")
				}
				return gather(mine)
			}
		})
		wantError(t, err, "reserving 256 KiB for 4 ranks: no space left on device")
		_ = os.Remove(filler)
		wantNoTrace(t, dir)
	})
}
