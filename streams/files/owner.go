package files

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// An owner is the run that a staging folder belongs to. It is part of the
// folder's name, so that no folder is ever without one.
type owner struct {
	host    string // stands for one boot of one host, and one set of process ids
	pid     string
	started string // tells this process from a later one with its id
	run     string
}

// running holds the runs of this process that have not ended.
var running sync.Map

func newOwner() owner {
	o := thisProcess()
	o.run = strings.ToLower(rand.Text()[:12])
	return o
}

var thisProcess = sync.OnceValue(func() owner {
	pid := strconv.Itoa(os.Getpid())
	name, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	self, _ := os.Readlink("/proc/self")
	pids, _ := os.Readlink("/proc/self/ns/pid")
	clock, _ := os.Readlink("/proc/self/ns/time")
	started, err := startOf(pid)
	if len(boot) == 0 || self != pid || err != nil {
		// Without a /proc to trust, be a host of one process.
		return owner{host: digest(rand.Text()), pid: pid, started: "0"}
	}
	return owner{host: digest(name + string(boot) + pids + clock), pid: pid, started: started}
})

// startOf says when a process started. It is empty for one that has ended.
func startOf(pid string) (string, error) {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	if absent(err) {
		return "", nil
	}
	const state, startTime = 0, 19 // counted after the command's name
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= startTime {
		return "", firstOf(err, fs.ErrInvalid)
	}
	if fields[state] == "Z" || fields[state] == "X" {
		return "", nil
	}
	return fields[startTime], nil
}

func digest(text string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text)))
}

// stagingName names o's staging for the destination called base.
func (o owner) stagingName(base string) string {
	return stagingPrefix + strings.Join([]string{digest(base), o.host, o.pid, o.started, o.run}, "-")
}

// parseStaging undoes stagingName, giving the digest of the destination.
func parseStaging(name string) (o owner, destination string, ok bool) {
	rest, ok := strings.CutPrefix(name, stagingPrefix)
	f := strings.Split(rest, "-")
	if !ok || len(f) != 5 {
		return owner{}, "", false
	}
	return owner{f[1], f[2], f[3], f[4]}, f[0], true
}

type liveness int

const (
	unknown liveness = iota // it ran on another host
	alive
	dead
)

func (o owner) liveness() liveness {
	this := thisProcess()
	if o.host != this.host {
		return unknown
	}
	if o.pid == this.pid && o.started == this.started {
		if _, ok := running.Load(o.run); ok {
			return alive
		}
		return dead
	}
	switch started, err := startOf(o.pid); {
	case err != nil:
		return unknown
	case started == o.started:
		return alive
	}
	return dead
}

// otherUsers reports whether somebody else made a local folder. In a place
// such as /tmp, what it says must not be carried out with this user's rights.
func otherUsers(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) != os.Geteuid()
}
