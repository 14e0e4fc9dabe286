package python

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/internal/child"
)

const (
	boardSize = 64 << 10
	traySize  = window * 2 * ampleParcelBytes // only what is used takes memory
	mostSteps = (boardSize/8 - 1) / 3
	// patience is how long a worker may take to end, as for its atexit functions.
	patience = 10 * time.Second
)

// A process is one worker. It may serve one instance after another.
type process struct {
	cmd       *exec.Cmd
	guard     *child.Guard
	resources string // what it has been started with, and cannot change
	rows      int    // how many make a good batch, as far as it has shown

	socket, verdicts, output, boardFile *os.File
	board                               []int64
	tray                                []byte

	outbox chan [][]byte
	inbox  chan *message // closed once it can say no more
	free   chan []byte
	wake   atomic.Pointer[func()]

	exited  chan struct{}
	exit    child.Exit
	garbled bool
	logged  chan struct{}
	tail    []string // of its output, once that is logged
	quit    chan struct{}
	helpers sync.WaitGroup
}

// resourcesOf is the part of the environment that libraries read as they are loaded.
func resourcesOf(c *filters.Context) string {
	text := fmt.Sprint(c.Threads)
	for _, entry := range c.Env {
		if !strings.HasPrefix(entry, "WATERSHED_") {
			text += " " + entry
		}
	}
	return text
}

func startProcess(c *filters.Context, name string) (_ *process, err error) {
	p := &process{
		resources: resourcesOf(c), rows: 1,
		outbox: make(chan [][]byte, window+2), inbox: make(chan *message, 4), free: make(chan []byte, 6),
		exited: make(chan struct{}), logged: make(chan struct{}), quit: make(chan struct{}),
	}
	if p.cmd, err = Command("_worker"); err != nil {
		return nil, err
	}
	if p.guard, err = child.StartGuard(context.Background()); err != nil {
		return nil, err
	}
	p.cmd.Env = withHashSeed(child.WithThreads(child.Environment(c), c.Threads))
	p.wake.Store(new(c.Wake))
	if err := p.spawn(); err != nil {
		p.release()
		return nil, fmt.Errorf("cannot run %s: %w", p.cmd.Path, err)
	}
	p.helpers.Go(p.write)
	p.helpers.Go(p.read)
	p.helpers.Go(func() { p.log(name, c.Rank) })
	if p.guard.Watch(p.cmd.Process.Pid) != nil {
		p.stop()
		return nil, errors.New("cannot run Python: the process that guards it has been killed")
	}
	return p, nil
}

func (p *process) spawn() (err error) {
	var theirs [4]*os.File
	defer func() { closeFiles(theirs[:]...) }()
	for i, ours := range []**os.File{&p.socket, &p.verdicts} {
		if *ours, theirs[i], err = socketPair(); err != nil {
			return err
		}
	}
	if p.output, theirs[2], err = os.Pipe(); err != nil { // a socket could not be opened as /dev/stderr
		return err
	}
	var board []byte
	if p.boardFile, board, err = sharedMemory("board", boardSize); err != nil {
		return err
	}
	p.board = unsafe.Slice((*int64)(unsafe.Pointer(&board[0])), boardSize/8)
	if theirs[3], p.tray, err = sharedMemory("tray", withinFileLimit(traySize)); err != nil {
		return err
	}
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.ExtraFiles = theirs[2], theirs[2], []*os.File{theirs[0], theirs[1], p.boardFile, theirs[3]}
	return child.Start(p.cmd, &p.helpers, func(exit child.Exit) {
		p.exit = exit
		close(p.exited)
		shutDown(p.socket, unix.SHUT_RDWR) // its own children may hold the other end
	})
}

// withinFileLimit is needed since ulimit -f also bounds a file in memory.
func withinFileLimit(size uint64) int {
	limit := unix.Rlimit{Cur: size}
	_ = unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) // no answer, no limit
	return int(min(size, limit.Cur))
}

func sharedMemory(name string, size int) (file *os.File, memory []byte, err error) {
	if file, err = memoryFile(name); err == nil {
		err = file.Truncate(int64(size))
	}
	if err == nil {
		memory, err = unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	return file, memory, err
}

// socketPair serves in place of pipes, whose sizes count against a limit for each user.
func socketPair() (ours, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	for _, fd := range fds {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 2*ampleParcelBytes) // a small one is only slower
	}
	_ = unix.SetNonblock(fds[0], true) // it cannot fail on a new descriptor
	return os.NewFile(uintptr(fds[0]), "worker"), os.NewFile(uintptr(fds[1]), "engine"), nil
}

func shutDown(socket *os.File, how int) {
	if conn, err := socket.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), how) }) // a closed one is shut
	}
}

func closeFiles(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // they have nothing to write back, and may be nil
	}
}

// write sends what is in the outbox. If the worker is gone, the inbox will tell.
func (p *process) write() {
	for {
		select {
		case parts := <-p.outbox:
			for _, part := range parts {
				_, _ = p.socket.Write(part)
			}
		case <-p.quit:
			return
		}
	}
}

func (p *process) read() {
	defer func() { (*p.wake.Load())() }()
	defer close(p.inbox)
	for r := bufio.NewReaderSize(p.socket, 4<<10); ; (*p.wake.Load())() {
		var raw []byte
		select {
		case raw = <-p.free:
		default:
		}
		m, err := readMessage(r, raw)
		if p.garbled = errors.Is(err, errGarbled); err != nil {
			return
		}
		select {
		case p.inbox <- m:
		case <-p.quit:
			return
		}
	}
}

// recycle takes back the memory of a message.
func (p *process) recycle(m *message) {
	if cap(m.raw) <= 8*parcelBytes {
		select {
		case p.free <- m.raw:
		default:
		}
	}
}

// log passes on what the worker prints, and keeps the last of it.
func (p *process) log(name string, rank int) {
	const mostLines, longest = 10, 64 << 10
	defer close(p.logged)
	r := bufio.NewReaderSize(p.output, longest)
	for {
		line, _, err := r.ReadLine()
		if err != nil {
			return
		}
		fmt.Fprintf(os.Stderr, "%s[rank %d]: %s\n", name, rank, line)
		p.tail = append(p.tail[max(len(p.tail)+1-mostLines, 0):], fmt.Sprintf("%.1000s", line))
	}
}

// A position is what the board says.
type position struct {
	call
	rows, start int64
	inCall      bool
}

func (p *process) position() position {
	step := atomic.LoadInt64(&p.board[0]) - 1
	if step < 0 || step >= mostSteps {
		return position{}
	}
	at := p.board[1+3*step:]
	return position{call{int(step), atomic.LoadInt64(&at[0])}, atomic.LoadInt64(&at[1]), atomic.LoadInt64(&at[2]), true}
}

// trace is what Python's faulthandler has written behind the board.
func (p *process) trace() string {
	text, _ := io.ReadAll(io.NewSectionReader(p.boardFile, boardSize, 4<<10)) // it is in memory
	var lines string
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "  File") && !strings.Contains(line, "/watershed_hpc/") && !strings.Contains(line, `"<`) {
			lines = "\n    " + strings.TrimSpace(line) + lines
		}
	}
	return lines
}

// await gives the worker some time to end by itself.
func (p *process) await(limit time.Duration) bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(limit):
		return false
	}
}

// Close ends a worker that has nothing left to do.
func (p *process) Close() error {
	shutDown(p.socket, unix.SHUT_WR)
	p.await(patience)
	p.stop()
	return nil
}

// kill ends the worker and all that it has started, and waits for its last words.
func (p *process) kill() {
	select {
	case <-p.exited:
		_ = unix.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
	default:
		child.KillFamily(p.cmd.Process.Pid)
		<-p.exited
	}
	select {
	case <-p.logged:
	case <-time.After(time.Second): // something in a session of its own holds the pipe
		_ = p.output.Close()
		<-p.logged
	}
}

func (p *process) stop() {
	if p.kill(); p.exit.Status == 0 {
		p.guard.Forget() // its search for strays is slow
	}
	close(p.quit)
	p.helpers.Wait()
	p.release()
	_ = p.cmd.Wait() // Start has told the status
}

func (p *process) release() {
	p.guard.Dismiss()
	closeFiles(p.socket, p.verdicts, p.output, p.boardFile)
	for _, memory := range [][]byte{bytesOf(p.board), p.tray} {
		_ = unix.Munmap(memory) // it fails only for what was never mapped
	}
}
