package hdfs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/colinmarc/hdfs/v2"
)

// A writer repeats the calls to the name node that the library makes only
// once, at the start of each block and at the end. They fail during a
// fail-over, and whenever data nodes are late in reporting a block.
//
// A FileWriter forgets its last block as soon as it has sent it, though the
// call must name that block again. So each try is made on a copy.
type writer struct {
	session    *session // nil once closed; it holds the file's lease
	name, path string
	file       *hdfs.FileWriter
	blockSize  int64
	written    int64
	err        error
}

func (s *system) Create(name string) (io.WriteCloser, error) {
	w, sent := &writer{name: name}, false
	err := s.do("create", name, func(c *session, file string) (err error) {
		if err = c.checkNew(file); sent && errors.Is(err, fs.ErrExist) {
			err = c.Remove(file) // the answer was lost, and with it the lease
		}
		if err != nil {
			return err
		}
		sent = true
		config := c.cluster.config
		w.path, w.blockSize = file, cmp.Or(config.blockSize, c.defaults.BlockSize)
		w.file, err = c.forFile().CreateFile(file, cmp.Or(config.replication, c.defaults.Replication), w.blockSize, 0o666&^config.umask)
		if err == nil {
			c.hold()
			w.session = c
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (w *writer) Write(p []byte) (n int, err error) {
	if w.session == nil {
		return 0, named("write", w.name, fs.ErrClosed)
	}
	for w.err == nil && n < len(p) {
		// The library copies all that it is given, so give it little at a time.
		size := min(int64(len(p)-n), w.blockSize-w.written%w.blockSize, 1<<20)
		if w.fail("write", w.writeInBlock(p[n:n+int(size)])); w.err == nil {
			n, w.written = n+int(size), w.written+size
		}
	}
	return n, w.err
}

func (w *writer) writeInBlock(p []byte) error {
	if w.written%w.blockSize != 0 {
		_, err := w.file.Write(p)
		return err
	}
	// Data nodes put a block on their disks only when asked.
	if err := w.file.Sync(); err != nil {
		return err
	}
	return w.session.cluster.persist(func() error {
		file := clone(w.file)
		_, err := file.Write(p)
		if !passing(err) {
			w.file = file
		}
		return err
	})
}

func (w *writer) fail(op string, err error) {
	if hdfs.IsErrWritePipelineFailed(err) {
		err = refusal("a data node failed: " + err.Error())
	}
	if w.err == nil {
		w.err = named(op, w.name, w.session.explain(err))
	}
}

func (w *writer) Close() error {
	if w.session == nil {
		return w.err
	}
	if w.err == nil {
		w.fail("close", w.complete())
	}
	w.session.release()
	w.session = nil
	return w.err
}

// complete returns when the name node has every block on enough data nodes.
func (w *writer) complete() error {
	if err := w.file.Sync(); err != nil {
		return err
	}
	var asked *hdfs.FileWriter // an earlier try, which has handed over the last block
	return w.session.cluster.persist(func() error {
		file := clone(w.file)
		err := file.Close()
		switch {
		case err == nil || hdfs.IsErrReplicating(err) || asked == nil && passing(err):
			asked = file
		case asked != nil && exception(err) == "IOException": // the name node has taken that block
			err = asked.Close()
		}
		if err != nil {
			return err
		}
		info, err := w.session.Stat(w.path)
		if err == nil && info.Size() != w.written {
			return refusal(fmt.Sprintf("the name node has %d of the %d bytes that were written", info.Size(), w.written))
		}
		return err
	})
}
