package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// A place is a name on its file system, with the steps that commits share.
type place struct {
	system FileSystem
	name   string
}

func placeOf(name string) (place, error) {
	system, err := systemOf(name)
	return place{system, name}, err
}

func (p place) child(base string) place { return place{p.system, join(p.name, base)} }
func (p place) parent() place           { return place{p.system, dirOf(p.name)} }
func (p place) sync() error             { return p.system.Sync(p.name) }

func (p place) base() string {
	_, base := split(p.name)
	return base
}

// stat returns nil if nothing has the name.
func (p place) stat() (fs.FileInfo, error) {
	info, err := p.system.Stat(p.name)
	if absent(err) {
		return nil, nil
	}
	return info, err
}

func (p place) exists() (bool, error) {
	info, err := p.stat()
	return info != nil, err
}

// entries lists a folder, or nothing if there is none.
func (p place) entries() ([]fs.DirEntry, error) {
	entries, err := p.system.ReadDir(p.name)
	if absent(err) {
		return nil, nil
	}
	return entries, err
}

// stamp tells one output from another that took its name, and is empty if
// there is none. A rename does not change it.
func (p place) stamp() (string, error) {
	info, err := p.stat()
	if info == nil {
		return "", err
	}
	if !info.IsDir() {
		return fmt.Sprint("file ", info.Size(), info.ModTime().UnixNano()), nil
	}
	if info, err = p.child(markerName).stat(); info == nil {
		return foreignFolder, err
	}
	return fmt.Sprint("folder ", info.ModTime().UnixNano()), nil
}

// foreignFolder is the stamp of every folder that watershed did not write.
const foreignFolder = "folder"

func (p place) write(data []byte) error {
	w, err := p.system.Create(p.name)
	if err != nil {
		return err
	}
	if len(data) > 0 {
		_, err = w.Write(data)
	}
	return firstOf(err, w.Close())
}

func (p place) read() ([]byte, error) {
	r, err := p.system.Open(p.name, 0)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

func (p place) rename(to place) error { return p.system.Rename(p.name, to.name) }

// remove deletes a file or an empty folder, if there is one.
func (p place) remove() error {
	if err := p.system.Remove(p.name); !absent(err) {
		return err
	}
	return nil
}

// removeTree deletes a folder with all that it holds, following no link.
func (p place) removeTree() error {
	entries, err := p.entries()
	for _, entry := range entries {
		if err != nil {
			break
		}
		if child := p.child(entry.Name()); entry.IsDir() {
			err = child.removeTree()
		} else {
			err = child.remove()
		}
	}
	if err != nil {
		return err
	}
	return p.remove()
}

// makeFolders makes p and its parents, and notes those that were missing.
func (p place) makeFolders(made *[]place) error {
	info, err := p.stat()
	switch {
	case err != nil:
		return err
	case info != nil && info.IsDir():
		return nil
	case info != nil:
		return fmt.Errorf("%s is not a folder", p.name)
	case p.base() == "":
		return fs.ErrNotExist
	}
	if err := p.parent().makeFolders(made); err != nil {
		return err
	}
	if err = p.system.Mkdir(p.name); err == nil {
		*made = append(*made, p)
	} else if !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("cannot make the folder %s: %w", p.name, cause(err))
	}
	return nil
}

func firstOf(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
