package shm

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/watershed-hpc/watershed/streams"
)

const (
	maxInbox = 2 << 20
	minInbox = 16 << 10
	// A job takes a quarter of the free space, and leaves the rest to MPI,
	// to the user's programs and to other jobs.
	spaceShare = 4
)

// An offer is what the first rank of a host proposes to the others.
type offer struct {
	Name    string
	Inbox   int // bytes for each rank
	Buffers int // in the stock
}

// share maps one object for the local ranks: an equal inbox for each, and a stock
// if there is room. A rank that is alone gets neither, and only keeps step with the others.
func share(dir string, peers streams.Peers, local []int) (inboxes []byte, s *stock, err error) {
	if len(local) == 1 {
		for i := 0; i < 3 && err == nil; i++ {
			_, err = peers.AllGather([]byte{0})
		}
		return nil, nil, err
	}
	o := &object{dir: dir, peers: peers, local: local}
	if err := o.agree(); err != nil {
		return nil, nil, err
	}
	if err = o.join(); err == nil {
		inboxes, err = o.reserveAndMap()
	}
	if err == nil && o.Buffers > 0 {
		if s, err = mapStock(o.file, o.inboxes(), o.Buffers); err != nil {
			return nil, nil, errors.Join(o.failed(fmt.Errorf("mapping %s: %w", streams.Size(o.size()), err)), unix.Munmap(inboxes), o.file.Close())
		}
	} else if o.file != nil {
		_ = o.file.Close() // it has no name, and nothing to save
	}
	return inboxes, s, err
}

// An object is the shared memory of one host, while it is being set up.
type object struct {
	offer
	dir   string
	peers streams.Peers
	local []int
	file  *os.File
}

func (o *object) first() bool  { return o.peers.Rank == o.local[0] }
func (o *object) inboxes() int { return o.Inbox * len(o.local) }
func (o *object) size() int    { return o.inboxes() + stockSize(o.Buffers) }

func (o *object) failed(cause error) error {
	return fmt.Errorf("shm: cannot use %s on %s: %w (streams with transport = \"mpi\" do without it)", o.dir, o.peers.Hosts[o.peers.Rank], cause)
}

func (o *object) barrier() error {
	_, err := o.peers.AllGather([]byte{0})
	return err
}

// agree settles the name and the size, before anything exists.
func (o *object) agree() error {
	mine := []byte{0}
	if o.first() {
		free, err := freeSpace(o.dir)
		if err != nil {
			return o.failed(err)
		}
		inbox, err := inboxSize(free, len(o.local))
		if err != nil {
			return o.failed(err)
		}
		buffers := buffersFor(free/spaceShare-int64(inbox*len(o.local)), len(o.local))
		if mine, err = json.Marshal(offer{"watershed-" + rand.Text(), inbox, buffers}); err != nil {
			return err
		}
	}
	all, err := o.peers.AllGather(mine)
	if err != nil {
		return err
	}
	return json.Unmarshal(all[o.local[0]], &o.offer)
}

func freeSpace(dir string) (int64, error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return 0, err
	}
	if fs.Blocks == 0 { // mounted without a limit
		return 1 << 62, nil
	}
	return int64(fs.Bavail) * fs.Bsize, nil
}

func inboxSize(free int64, ranks int) (int, error) {
	page := int64(pageSize)
	least := max(minInbox, page)
	if need := least * int64(ranks); free < need {
		return 0, fmt.Errorf("%d ranks need %s and %s is free", ranks, streams.Size(need), streams.Size(free))
	}
	return int(max(least, min(free/spaceShare/int64(ranks), maxInbox)/page*page)), nil
}

// join opens the object on every local rank. It has a name for the length of
// one all-gather, and holds no memory until that is gone. Whoever comes first
// creates it and everybody removes it, so that one survivor is enough.
func (o *object) join() (err error) {
	path := filepath.Join(o.dir, o.Name)
	defer os.Remove(path)
	if o.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600); err != nil {
		return o.failed(errors.Unwrap(err))
	}
	if o.first() {
		if err := o.file.Truncate(int64(o.size())); err != nil {
			return o.failed(err)
		}
	}
	return o.barrier()
}

func (o *object) reserveAndMap() ([]byte, error) {
	info, err := o.file.Stat()
	if err != nil {
		return nil, o.failed(err)
	}
	if info.Size() != int64(o.size()) {
		return nil, o.failed(fmt.Errorf("ranks %d and %d each see their own, as in separate containers", o.local[0], o.peers.Rank))
	}
	// Each rank reserves its own inbox, which puts it on that rank's NUMA node.
	err = reserve(o.file, slices.Index(o.local, o.peers.Rank)*o.Inbox, o.Inbox)
	if err == nil && o.first() && o.Buffers > 0 {
		err = reserve(o.file, o.inboxes(), pageSize)
	}
	if err != nil {
		return nil, o.failed(fmt.Errorf("reserving %s for %d ranks: %w", streams.Size(o.inboxes()), len(o.local), err))
	}
	memory, err := unix.Mmap(int(o.file.Fd()), 0, o.inboxes(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, o.failed(fmt.Errorf("mapping %s: %w", streams.Size(o.inboxes()), err))
	}
	// Touching a page that nobody could reserve would be a SIGBUS.
	if err := o.barrier(); err != nil {
		return nil, errors.Join(err, unix.Munmap(memory))
	}
	return memory, nil
}

func reserve(file *os.File, offset, size int) error {
	for {
		err := unix.Fallocate(int(file.Fd()), 0, int64(offset), int64(size))
		if errors.Is(err, unix.EOPNOTSUPP) {
			_, err = file.WriteAt(make([]byte, size), int64(offset))
		}
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
