package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
)

// withoutFlag renames as on NFS.
type withoutFlag struct{ local }

func (withoutFlag) Rename(from, to string) error { return renameWithoutFlag(from, to) }

var errFault = errors.New("injected fault")

// A faulty file system counts every operation, and fails those that its rule
// picks. It notes them, and skips the slow syncs.
type faulty struct {
	FileSystem
	rule func(n int) (before, after error)

	mu  sync.Mutex
	log []string
}

// stopAfter is a process that dies after n operations.
func stopAfter(last int) func(int) (before, after error) {
	return func(n int) (before, after error) {
		if n > last {
			return errFault, nil
		}
		return nil, nil
	}
}

func (f *faulty) count() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.log)
}

func (f *faulty) do(what string, op func() error) error {
	f.mu.Lock()
	f.log = append(f.log, what)
	n := len(f.log)
	f.mu.Unlock()
	before, after := f.rule(n)
	if before != nil {
		return before
	}
	return firstOf(op(), after)
}

func through[T any](f *faulty, what string, op func(string) (T, error), name string) (value T, err error) {
	var result T
	if err = f.do(what+" "+name, func() (err error) { result, err = op(name); return err }); err != nil {
		return value, err
	}
	return result, nil
}

func (f *faulty) Stat(name string) (fs.FileInfo, error) {
	return through(f, "stat", f.FileSystem.Stat, name)
}

func (f *faulty) ReadDir(name string) ([]fs.DirEntry, error) {
	return through(f, "list", f.FileSystem.ReadDir, name)
}

func (f *faulty) Open(name string, offset int64) (io.ReadCloser, error) {
	return through(f, "open", func(string) (io.ReadCloser, error) { return f.FileSystem.Open(name, offset) }, name)
}

func (f *faulty) Create(name string) (io.WriteCloser, error) {
	return through(f, "create", func(string) (io.WriteCloser, error) {
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		return faultyFile{f, file}, err
	}, name)
}

func (f *faulty) Mkdir(name string) error {
	return f.do("mkdir "+name, func() error { return f.FileSystem.Mkdir(name) })
}

func (f *faulty) Rename(from, to string) error {
	return f.do("rename "+from+" "+to, func() error { return f.FileSystem.Rename(from, to) })
}

func (f *faulty) Remove(name string) error {
	return f.do("remove "+name, func() error { return f.FileSystem.Remove(name) })
}

func (f *faulty) Sync(name string) error {
	return f.do("sync "+name, func() error { return nil })
}

type faultyFile struct {
	system *faulty
	file   *os.File
}

func (f faultyFile) Write(p []byte) (n int, err error) {
	err = f.system.do("write "+f.file.Name(), func() (err error) { n, err = f.file.Write(p); return err })
	return n, err
}

func (f faultyFile) Close() error {
	return f.system.do("close "+f.file.Name(), f.file.Close)
}
