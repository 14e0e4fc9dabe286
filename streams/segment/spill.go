package segment

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// A Spill is a scratch segment that can be read while it grows. Its file has
// no name, so it is gone when the process ends, however that happens.
type Spill struct {
	dir  string
	file *os.File
	w    *Writer
}

// NewSpill creates an empty Spill on the file system of dir.
func NewSpill(dir string) (*Spill, error) {
	s := &Spill{dir: dir}
	var err error
	if s.file, err = os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, 0o600); err != nil {
		// NFS and Lustre have no nameless files, but let an open one be removed.
		if s.file, err = os.CreateTemp(dir, ".watershed-spill-*"); err != nil {
			return nil, s.explain(err)
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return nil, errors.Join(s.explain(err), s.file.Close())
		}
	}
	s.w = NewWriter(s.file)
	return s, nil
}

func (s *Spill) explain(err error) error {
	if err == nil {
		return nil
	}
	if path := (*fs.PathError)(nil); errors.As(err, &path) {
		err = path.Err // the file's name would mean nothing to the user
	}
	return fmt.Errorf("cannot spill to %s: %w (choose another folder with --scratch, or raise --memory)", s.dir, err)
}

// Append adds a frame to a part.
func (s *Spill) Append(part int, frame []byte) error {
	return s.explain(s.w.Append(part, frame))
}

// Frames starts reading the frames that a part holds now.
func (s *Spill) Frames(part int) (*Cursor, error) {
	return (&Reader{s.file, s.w.index}).Frames(part), s.explain(s.w.w.Flush())
}

// Parts lists the parts that hold a frame, in order.
func (s *Spill) Parts() []int { return s.w.index.parts() }

// Size is the number of bytes written.
func (s *Spill) Size() int64 { return s.w.size }

// Close gives the disk space back.
func (s *Spill) Close() error { return s.file.Close() }
