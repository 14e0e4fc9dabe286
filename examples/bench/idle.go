package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// ticksPerSecond is the unit of times in /proc, on every Linux that Go runs on.
const ticksPerSecond = 100

func idleRanks(b *bench) error {
	const ranks = 24
	fifo := filepath.Join(b.work, "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		return err
	}
	defer os.Remove(fifo)
	var busiest float64
	ours := b.countWordsOn(ranks, fifo).wanting(answerOf(map[string]int{"at": 1, "last": 1}))
	ours.runs, ours.meanwhile = 1, func(c *command) error {
		input, err := openOnceRead(c, fifo)
		if err != nil {
			return err
		}
		defer input.Close()
		time.Sleep(2 * time.Second) // until the other ranks have started too
		if busiest, err = busiestRank(c.Process.Pid, ranks, max(10*b.scale, 2)); err != nil {
			return err
		}
		_, err = input.WriteString("at last\n")
		return err
	}
	if err := b.race(ours); err != nil {
		return err
	}
	b.add(row{what: "the busiest of 24 ranks that wait for input", peak: ours.peak}.judged(100*busiest, "% of a core", atMost(1)))
	return nil
}

// openOnceRead opens a FIFO for writing as soon as a command reads it.
func openOnceRead(c *command, fifo string) (*os.File, error) {
	for c.ctx.Err() == nil {
		f, err := os.OpenFile(fifo, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		if !errors.Is(err, syscall.ENXIO) {
			return f, err
		}
		if processes()[c.Process.Pid].ended {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	return nil, errors.New("the job never opened its input")
}

// busiestRank watches a launcher's ranks for some seconds, and gives the largest
// share of a core that one of them used.
func busiestRank(launcher, ranks int, seconds float64) (float64, error) {
	start, before := time.Now(), processes()
	time.Sleep(time.Duration(seconds * float64(time.Second)))
	after, elapsed := processes(), time.Since(start).Seconds()
	found, most := 0, 0
	for pid, p := range after {
		// MPICH has a proxy between its launcher and the ranks.
		if p.name == "watershed" && (p.parent == launcher || after[p.parent].parent == launcher) {
			found, most = found+1, max(most, p.ticks-before[pid].ticks)
		}
	}
	if found != ranks {
		return 0, fmt.Errorf("found %d ranks in /proc, not %d", found, ranks)
	}
	return float64(most) / ticksPerSecond / elapsed, nil
}

type process struct {
	name          string
	parent, ticks int
	ended         bool
}

func processes() map[int]process {
	all := map[int]process{}
	paths, _ := filepath.Glob("/proc/[0-9]*/stat") // the pattern is well formed
	for _, path := range paths {
		if pid, p, ok := parseStat(field(path, "")); ok {
			all[pid] = p
		}
	}
	return all
}

// parseStat reads a line as proc(5) describes it. The name may hold anything.
func parseStat(line string) (pid int, p process, ok bool) {
	open, end := strings.Index(line, " ("), strings.LastIndexByte(line, ')')
	f := strings.Fields(line[end+1:])
	if open < 0 || end < open || len(f) < 13 {
		return 0, p, false
	}
	number := func(s string) int {
		n, _ := strconv.Atoi(s) // the kernel wrote it
		return n
	}
	return number(line[:open]), process{line[open+2 : end], number(f[1]), number(f[11]) + number(f[12]), f[0] == "Z"}, true
}
