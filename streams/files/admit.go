package files

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// An existsError refuses a destination because of what is there.
type existsError string

func (e existsError) Error() string      { return string(e) }
func (existsError) Is(target error) bool { return target == fs.ErrExist }

func (t *target) refuse(format string, args ...any) error {
	return existsError("the output " + t.Path + " " + fmt.Sprintf(format, args...))
}

// admit decides whether the run may publish at t, and notes what it replaces.
func (t *target) admit(ctx context.Context, inputs []File, overwrite bool) error {
	info, err := t.final.stat()
	if err == nil && info == nil { // the link behind /dev/stdout may name no file, and yet open
		info, err = place{t.final.system, t.Path}.stat()
	}
	if err == nil && info != nil {
		t.before, err = t.final.stamp()
	}
	if err != nil {
		return t.failed(cause(err))
	}
	doomed, err := t.sideFiles()
	if err != nil {
		return t.failed(cause(err))
	}
	if info != nil {
		doomed = append(doomed, t.final)
	}
	for _, p := range doomed {
		if input, err := inputIn(ctx, p, inputs); err != nil {
			return err
		} else if input != "" {
			return t.refuse("would replace the job's input %s: choose another output", input)
		}
	}
	switch {
	case info == nil:
		return nil
	case t.before == foreignFolder:
		return t.refuse("already exists, and --overwrite replaces only a folder that watershed wrote: remove it, or choose another output")
	case !info.IsDir() && !info.Mode().IsRegular():
		return t.refuse(`is a pipe or device: choose a file or folder, or "-" for standard output`)
	case !overwrite:
		return t.refuse("already exists: pass --overwrite to replace it, or choose another output")
	case info.Mode()&0o222 == 0:
		return t.refuse("already exists and is read-only: make it writable, or choose another output")
	case info.IsDir() && t.final.system == (local{}) && unix.Access(t.final.name, unix.W_OK) != nil:
		// Moving a folder aside takes leave to write in it.
		return t.refuse("already exists, and you may not write in it: choose another output")
	}
	return t.checkIdle()
}

// sideFiles finds the attachments of an earlier single file at t.
func (t *target) sideFiles() (found []place, err error) {
	if !t.Single {
		return nil, nil
	}
	entries, err := t.final.parent().entries()
	for _, entry := range entries {
		if entry.Type().IsRegular() && strings.HasPrefix(entry.Name(), t.sidePrefix()) {
			found = append(found, t.final.parent().child(entry.Name()))
		}
	}
	return found, err
}

// inputIn returns an input that is at or under p, or is reached through it.
func inputIn(ctx context.Context, p place, inputs []File) (string, error) {
	info, err := p.stat()
	if info == nil {
		return "", err
	}
	s := inputSearch{p, info, map[string]bool{}}
	for _, input := range inputs {
		if err := context.Cause(ctx); err != nil {
			return "", err
		}
		at, err := placeOf(input.Path)
		if err != nil {
			return "", err
		}
		if found, err := s.reaches(at); err != nil {
			return "", unreadable(input.Path, err)
		} else if found {
			return input.Path, nil
		}
	}
	return "", nil
}

type inputSearch struct {
	output place
	info   fs.FileInfo
	seen   map[string]bool
}

// reaches looks at an input and the folders above it, both as they are spelt
// and as they resolve, since a link may lead into the output or out of it.
func (s *inputSearch) reaches(at place) (bool, error) {
	if s.seen[at.name] {
		return false, nil
	}
	s.seen[at.name] = true
	resolved, err := at.system.Resolve(at.name)
	if err != nil {
		return false, err
	}
	if resolved != at.name {
		if found, err := s.reaches(place{at.system, resolved}); found || err != nil {
			return found, err
		}
	} else if info, err := at.stat(); err != nil || info != nil && s.isOutput(resolved, info) {
		return err == nil, err
	}
	return s.reaches(at.parent())
}

// isOutput also sees through a second mount, and a second name for a server.
func (s *inputSearch) isOutput(resolved string, info fs.FileInfo) bool {
	server, path := splitServer(resolved)
	outputServer, outputPath := splitServer(s.output.name)
	return resolved == s.output.name || os.SameFile(info, s.info) ||
		server != "" && outputServer != "" && path == outputPath && info.ModTime().Equal(s.info.ModTime())
}
