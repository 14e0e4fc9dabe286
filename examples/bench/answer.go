package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"
)

// An answer stands for an output of any size.
type answer struct {
	Items uint64 // lines, or the sum of the counts
	Hash  uint64
}

// add takes in an item n times. The order of the calls makes no difference.
func (a *answer) add(item []byte, n uint64) {
	a.Items += n
	a.Hash += n * xxh3.Hash(item)
}

func answerOf(counts map[string]int) (a answer) {
	for item, n := range counts {
		a.add([]byte(item), uint64(n))
	}
	return a
}

// A referee remembers the first answer of a race.
type referee struct {
	name  string
	first *answer
}

func (r *referee) judge(e *entrant, got answer) error {
	want, source := e.want, "the right answer is"
	if want == nil {
		if r.first == nil {
			r.name, r.first = e.name, &got
		}
		want, source = r.first, r.name+" gave"
	}
	if got != *want {
		return fmt.Errorf("%w: %s gave %+v, but %s %+v", errDisagreement, e.name, got, source, *want)
	}
	return nil
}

// A reader finds the answer in a file or a folder.
type reader func(path string) (answer, error)

func eachLine(path string, fn func(line []byte) error) error {
	return eachFile(path, func(f *os.File) error {
		lines := bufio.NewScanner(f)
		lines.Buffer(make([]byte, 1<<20), 64<<20)
		for lines.Scan() {
			if err := fn(lines.Bytes()); err != nil {
				return err
			}
		}
		return lines.Err()
	})
}

// inOrder is for output whose order matters.
func inOrder(path string) (a answer, err error) {
	err = eachLine(path, func(line []byte) error {
		a = answer{a.Items + 1, xxh3.HashSeed(line, a.Hash)}
		return nil
	})
	return a, err
}

// anyOrder is for a set of lines, in which repeats count.
func anyOrder(path string) (a answer, err error) {
	err = eachLine(path, func(line []byte) error {
		a.add(line, 1)
		return nil
	})
	return a, err
}

// decimals is anyOrder for lines that end in a number, with 1.50 equal to 1.5.
func decimals(path string) (a answer, err error) {
	err = eachLine(path, func(line []byte) error {
		if bytes.LastIndexByte(line, '.') > bytes.LastIndexByte(line, '\t') {
			line = bytes.TrimSuffix(bytes.TrimRight(line, "0"), []byte("."))
		}
		a.add(line, 1)
		return nil
	})
	return a, err
}

// counts is for lines of a key and its count.
func counts(path string) (a answer, err error) {
	err = eachCount(path, a.add)
	return a, err
}

// asciiWords is counts with each word cut at its bytes outside ASCII, which
// turns a count of Unicode words into the one that the peers make.
func asciiWords(path string) (a answer, err error) {
	err = eachCount(path, func(word []byte, n uint64) {
		for piece := range bytes.FieldsFuncSeq(word, func(r rune) bool { return r > 127 }) {
			a.add(piece, n)
		}
	})
	return a, err
}

// eachCount refuses a key that comes twice, which the sums would not show.
func eachCount(path string, fn func(key []byte, n uint64)) error {
	var seen []uint64
	err := eachLine(path, func(line []byte) error {
		key, value, _ := bytes.Cut(line, []byte("\t"))
		n, err := strconv.ParseUint(string(value), 10, 64)
		if err != nil || n == 0 {
			return fmt.Errorf("%.80q is not a key and a count", line)
		}
		seen = append(seen, xxh3.Hash(key))
		fn(key, n)
		return nil
	})
	slices.Sort(seen)
	if repeats := len(seen) - len(slices.Compact(seen)); err == nil && repeats > 0 {
		return fmt.Errorf("%d lines repeat the key of another", repeats)
	}
	return err
}
