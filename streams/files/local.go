package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/watershed-hpc/watershed/streams"
)

const localScheme = "file"

func init() {
	streams.Register(FileSystems, localScheme,
		"Files that the host has mounted, such as NFS, Lustre or GPFS. It serves plain paths and file:///path.",
		struct{}{}, func(struct{}) (FileSystem, error) { return local{}, nil })
}

type local struct{}

// localPath drops "file://". A URL of another host stays, and will not be found.
func localPath(name string) string {
	server, path := splitServer(name)
	if strings.EqualFold(server, "file://") || strings.EqualFold(server, "file://localhost") {
		return path
	}
	return name
}

func (local) Stat(name string) (fs.FileInfo, error)      { return os.Stat(localPath(name)) }
func (local) ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir(localPath(name)) }
func (local) Mkdir(name string) error                    { return os.Mkdir(localPath(name), 0o777) }
func (local) Remove(name string) error                   { return os.Remove(localPath(name)) }
func (local) Close() error                               { return nil }

// maxLinks is how many symbolic links Linux follows in one name.
const maxLinks = 40

func (local) Resolve(name string) (string, error) {
	rest := localPath(name)
	if server, _ := splitServer(rest); server != "" {
		return "", &fs.PathError{Op: "resolve", Path: name, Err: errors.New("write a local file as file:///path")}
	}
	if !filepath.IsAbs(rest) {
		dir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		rest = join(dir, rest)
	}
	resolved := "/"
	for links := 0; rest != ""; {
		var step string
		step, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(resolved, step)
		target, err := os.Readlink(next)
		switch {
		case absent(err) || errors.Is(err, syscall.EINVAL): // not a link
			resolved = next
			continue
		case err != nil:
			return "", err
		case links == maxLinks:
			return "", &fs.PathError{Op: "resolve", Path: name, Err: syscall.ELOOP}
		case filepath.IsAbs(target):
			resolved = "/"
		}
		rest, links = target+"/"+rest, links+1
	}
	return resolved, nil
}

func (local) Open(name string, offset int64) (io.ReadCloser, error) {
	f, err := os.Open(localPath(name))
	if err != nil {
		return nil, err
	}
	if offset != 0 {
		if _, err := f.Seek(offset, io.SeekStart); err != nil {
			f.Close()
			return nil, err
		}
	}
	return f, nil
}

func (local) Create(name string) (io.WriteCloser, error) {
	f, err := os.OpenFile(localPath(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	return &localWriter{file: f}, nil
}

func (local) Rename(from, to string) error {
	from, to = localPath(from), localPath(to)
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
	if unsupported(err) {
		err = renameWithoutFlag(from, to)
	}
	if err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: cause(err)}
	}
	return nil
}

// renameWithoutFlag serves NFS and others that have no flag against replacing.
func renameWithoutFlag(from, to string) error {
	source, err := os.Lstat(from)
	if err != nil {
		return err
	}
	// A look at the name may be answered from a cache, but a link claims it at
	// the server. A folder can replace only an empty one, and nobody competes
	// for a name in staging.
	linked := !source.IsDir() && !inStaging(to) && os.Link(from, to) == nil
	target, err := os.Lstat(to)
	switch {
	case linked || err == nil && os.SameFile(source, target): // perhaps by a run that died here
		return os.Remove(from)
	case err == nil:
		return syscall.EEXIST
	}
	return syscall.Rename(from, to)
}

// Touch leaves the time to the file server, whose clock all hosts share.
func (local) Touch(name string) error {
	if err := unix.UtimesNanoAt(unix.AT_FDCWD, localPath(name), nil, 0); err != nil {
		return &fs.PathError{Op: "touch", Path: name, Err: err}
	}
	return nil
}

func (local) Sync(name string) error {
	dir, err := os.Open(localPath(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Sync(); !unsupported(err) {
		return err
	}
	return nil
}

func unsupported(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL)
}

// writeBackBytes is how much a file gathers before the disk is set to work.
const writeBackBytes = 4 << 20

// A localWriter starts write-back as it goes, so that the last sync is short.
type localWriter struct {
	file             *os.File
	written, started int64
	err              error // the first: a file with a gap must not close well
}

func (w *localWriter) Write(p []byte) (n int, err error) {
	if w.err != nil {
		return 0, w.err
	}
	n, w.err = w.file.Write(p)
	if w.written += int64(n); w.written-w.started >= writeBackBytes {
		// Only a hint: the sync in Close reports what went wrong.
		_ = unix.SyncFileRange(int(w.file.Fd()), w.started, w.written-w.started, unix.SYNC_FILE_RANGE_WRITE)
		w.started = w.written
	}
	return n, w.err
}

func (w *localWriter) Close() error {
	if w.err == nil {
		if err := w.file.Sync(); !unsupported(err) {
			w.err = err
		}
	}
	if err := w.file.Close(); w.err == nil {
		return err
	}
	return w.err
}
