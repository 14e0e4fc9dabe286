package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"
)

func (b *bench) scaled(n int) int { return max(int(float64(n)*b.scale), 1) }

// made gives the path of an input of the current workload. If it is missing,
// create makes it under another name first, so that no half file is ever used.
// An error waits in b.broken for the race.
func (b *bench) made(name string, create func(path string) error) string {
	path := filepath.Join(b.data, fmt.Sprint("scale-", b.scale), name)
	b.inputs = append(b.inputs, path)
	if _, err := os.Stat(path); err == nil || b.broken != nil {
		return path
	}
	note("making %s", path)
	partial := filepath.Join(b.work, "partial-"+name)
	defer os.RemoveAll(partial)
	err := errors.Join(b.ctx.Err(), os.MkdirAll(filepath.Dir(path), 0o777))
	if err == nil {
		err = create(partial)
	}
	if err == nil {
		err = eachFile(partial, (*os.File).Sync) // or it would be written while something is timed
	}
	if err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		b.broken = fmt.Errorf("making %s: %w", path, err)
	}
	return path
}

// generated is made for a file of seeded random data. Errors of w come out when
// it is flushed.
func (b *bench) generated(name string, write func(w *bufio.Writer, random *rand.Rand)) string {
	return b.made(name, func(path string) error {
		return writeFile(path, func(w *bufio.Writer) error {
			write(w, rand.New(rand.NewPCG(xxh3.HashString(name), 0)))
			return nil
		})
	})
}

func writeFile(path string, write func(*bufio.Writer) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(f, mib)
	return errors.Join(write(w), w.Flush(), f.Close())
}

// piped calls read with what a command prints.
func (b *bench) piped(args []string, read func(io.Reader) error) error {
	c := b.command(b.work, args...)
	out, err := c.StdoutPipe()
	if err == nil {
		err = c.Start()
	}
	if err != nil {
		return c.explain(err)
	}
	err = read(out)
	_, drained := io.Copy(io.Discard, out)
	return c.explain(errors.Join(err, drained, c.Wait()))
}

// reference gives the answer in what a script prints, and keeps it for later runs.
func (b *bench) reference(name string, read reader, script []string) (a answer) {
	path := b.made(name+".answer", func(path string) error {
		err := writeFile(path, func(w *bufio.Writer) error {
			return b.piped(script, func(r io.Reader) error {
				_, err := w.ReadFrom(r)
				return err
			})
		})
		if err == nil {
			a, err = read(path)
		}
		if err != nil {
			return err
		}
		return writeFile(path, func(w *bufio.Writer) error { return json.NewEncoder(w).Encode(a) })
	})
	if b.broken == nil {
		b.broken = json.Unmarshal([]byte(field(path, "")), &a)
	}
	return a
}

const alphabet = "0123456789abcdefghijklmnopqrstuv"

// appendKey appends ten characters that look random, and differ for every i.
func appendKey(dst []byte, i int) []byte {
	const mask = 1<<50 - 1
	x := uint64(i+1) * 0x9e3779b97f4a7c15 & mask
	x = (x ^ x>>25) * 0xbf58476d1ce4e5b9 & mask
	for shift := 45; shift >= 0; shift -= 5 {
		dst = append(dst, alphabet[x>>shift&31])
	}
	return dst
}

func appendNoise(dst []byte, n int, random *rand.Rand) []byte {
	var bits uint64
	for i := range n {
		if i%12 == 0 {
			bits = random.Uint64()
		}
		dst, bits = append(dst, alphabet[bits&31]), bits>>5
	}
	return dst
}

// writeRecord writes a line of size bytes: key i, a tab and noise.
func writeRecord(w *bufio.Writer, i, size int, random *rand.Rand) {
	line := append(appendKey(w.AvailableBuffer(), i), '\t')
	_, _ = w.Write(append(appendNoise(line, size-len(line)-1, random), '\n'))
}

// records gives n lines of 100 bytes. Their keys all differ, or if hot, nine in
// ten are key 0.
func (b *bench) records(n int, hot bool) string {
	return b.generated(dataName("records", n, hot), func(w *bufio.Writer, random *rand.Rand) {
		for i := range n {
			if hot && i%10 != 0 {
				i = 0
			}
			writeRecord(w, i, 100, random)
		}
	})
}

func dataName(kind string, n int, hot bool) string {
	if hot {
		kind += "-hot"
	}
	return fmt.Sprint(kind, "-", n)
}
