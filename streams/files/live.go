package files

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"sync"
)

// A live folder holds one of these, or _SUCCESS. Each is made from the first by
// a rename, so there is always exactly one.
const (
	writingName = "_WRITING"
	failedName  = "_FAILED"
)

// Live is output that is published while it is written. Its folders appear at
// [Live.Begin], gain pieces through [Output.CreatePiece], and are marked as
// whole or failed by [Live.End]. Calls from several goroutines take turns.
type Live struct {
	folders *Commit // makes the empty folders appear
	pieces  *Commit // has a staging inside each, whose owner followers watch

	mu           sync.Mutex
	begun, ended bool
}

// StageLive is [Stage] for live folders. It also refuses to replace one that
// is still being written.
func StageLive(ctx context.Context, paths []string, inputs []File, overwrite bool) (*Live, error) {
	dests := make([]Destination, len(paths))
	for i, path := range paths {
		dests[i].Path = path
	}
	folders, err := Stage(ctx, dests, inputs, overwrite)
	if err != nil {
		return nil, err
	}
	l := &Live{folders: folders, pieces: &Commit{owner: newOwner()}}
	for _, t := range folders.targets {
		name := l.pieces.owner.stagingName(t.final.base())
		t.mark = writingName
		l.pieces.targets = append(l.pieces.targets,
			&target{Destination: t.Destination, final: t.final, staging: t.final.child(name), shared: join(t.Path, name)})
		if err := t.staging.child(newName).child(name).child(newName).makeFolders(new([]place)); err != nil {
			_ = folders.Discard() // a later run clears what this cannot
			return nil, t.failed(err)
		}
	}
	return l, nil
}

// Outputs returns, by destination, what hosts must see before Begin, and what
// ranks create pieces through after it.
func (l *Live) Outputs() (before, after []Output) { return l.folders.Outputs(), l.pieces.Outputs() }

// Begin makes the folders appear, in place of any earlier output.
func (l *Live) Begin(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	run := l.pieces.owner.run
	running.Store(run, true)
	l.pieces.release = func() { running.Delete(run) }
	if err := l.folders.Publish(ctx, make([]int, len(l.folders.targets))); err != nil {
		l.pieces.release()
		return err
	}
	l.begun = true
	l.pieces.keepAlive()
	return nil
}

// End marks the folders as whole or as failed. Before Begin it leaves nothing
// behind, and a second call does nothing.
func (l *Live) End(whole bool) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended || !l.begun {
		return l.folders.Discard()
	}
	l.ended = true
	for _, t := range l.pieces.targets {
		if failure := t.endLive(whole && err == nil); failure != nil && err == nil {
			err = t.failed(cause(failure))
		}
	}
	return firstOf(err, l.pieces.Discard())
}

func (t *target) endLive(whole bool) error {
	if ours, err := t.staging.exists(); !ours { // the folder is another run's by now
		return firstOf(err, errStagingGone)
	}
	mark, err := failedName, t.final.sync()
	if whole && err == nil {
		mark = successName
	}
	return firstOf(err, t.final.child(writingName).rename(t.final.child(mark)), t.final.sync())
}

// A Piece is one file of a live folder. It appears, whole, when Close succeeds.
type Piece interface {
	io.WriteCloser
	// Abandon closes the piece so that it never appears.
	Abandon()
}

// CreatePiece starts a piece of a live folder. Each part numbers its pieces
// from 0, without gaps, and closes them in that order.
func (o Output) CreatePiece(part, number int, ext string) (Piece, error) {
	staging, err := placeOf(o.Staging)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%s-%09d%s", partName(part), number, ext)
	w := &partWriter{output: o, at: staging.child(name), finished: staging.parent().child(name)}
	if w.file, err = staging.system.Create(w.at.name); err != nil {
		return nil, o.failed(err)
	}
	return w, nil
}

func (w *partWriter) Abandon() {
	w.note(fs.ErrClosed)
	_ = w.Close() // it fails by design
}

// marks is what the names in an output folder say of its writer.
type marks struct {
	ours, writing, failed bool
	staging               string
	owner                 owner
}

func marksOf(entries []fs.DirEntry) (m marks) {
	for _, entry := range entries {
		switch name := entry.Name(); {
		case !hidden(name):
		case name == markerName:
			m.ours = true
		case name == writingName:
			m.writing = true
		case name == failedName:
			m.failed = true
		default:
			if o, _, ok := parseStaging(name); ok {
				m.staging, m.owner = name, o
			}
		}
	}
	return m
}

// checkWhole refuses to take part of a live folder for all of it.
func checkWhole(dir string, entries []fs.DirEntry) error {
	switch m := marksOf(entries); {
	case m.ours && m.failed:
		return errWriterFailed(dir)
	case m.ours && m.writing:
		return fmt.Errorf("%s is live output that is not finished: read the folder itself with follow = true (if its writer was killed, remove %s to read what is there)",
			dir, join(dir, writingName))
	}
	return nil
}

func errWriterFailed(dir string) error {
	return fmt.Errorf("%s is incomplete: the job that wrote it failed (remove %s to read what is there)", dir, join(dir, failedName))
}
