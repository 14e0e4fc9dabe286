package streams

import "fmt"

// batchBytes is the size at which a Writer hands on its records: enough to
// spread the cost of a call, and small enough to stay in the cache.
const batchBytes = 64 << 10

// A Writer gathers records into batches and hands them on by a direct call,
// which blocks for as long as the consumer is slower. It serves one goroutine.
//
// The first error sticks, and every later call returns it. [ErrHalt] means
// that nobody needs any more records: return it as you would any other.
type Writer struct {
	sink      func(*Batch) error
	maxRecord int
	frame     []byte
	count     int
	origins   []Origin // empty until a record of this batch has one
	batch     Batch
	err       error
}

// NewWriter returns a Writer that calls sink with each batch, never an empty
// one, and refuses to emit a record of more than maxRecord bytes.
func NewWriter(maxRecord int, sink func(*Batch) error) *Writer {
	return &Writer{sink: sink, maxRecord: maxRecord}
}

// Emit copies one record.
func (w *Writer) Emit(key, value []byte) error {
	return w.EmitFrom(Origin{}, Record{key, value})
}

// EmitLine copies one line, without its end, whose key ends at the first tab.
func (w *Writer) EmitLine(line []byte) error {
	return w.EmitFrom(Origin{}, ParseLine(line))
}

// EmitFrom copies a record that stands for the input record at from, so that
// a later filter can still name its file and line.
func (w *Writer) EmitFrom(from Origin, r Record) error {
	if w.err != nil {
		return w.err
	}
	if size := len(r.Key) + len(r.Value); size >= batchBytes || size > w.maxRecord {
		if size > w.maxRecord {
			w.err = &SizeError{Limit: w.maxRecord}
		}
		// A large record travels alone, so that it cannot drag others past a limit.
		if w.Flush() != nil {
			return w.err
		}
	}
	if from.File != 0 || len(w.origins) > 0 {
		for len(w.origins) < w.count {
			w.origins = append(w.origins, Origin{})
		}
		w.origins = append(w.origins, from)
	}
	w.frame = AppendRecord(w.frame, r)
	w.count++
	if len(w.frame) >= batchBytes {
		return w.Flush()
	}
	return nil
}

// Send hands on a whole batch without copying it, after what was emitted before.
func (w *Writer) Send(b *Batch) error {
	if w.Flush() == nil && b.Len() > 0 {
		w.err = w.sink(b)
	}
	return w.err
}

// Flush hands on what has been emitted. The engine does so for a filter's
// outputs whenever it matters.
func (w *Writer) Flush() error {
	if w.err != nil || w.count == 0 {
		return w.err
	}
	w.batch.reset(asRows, w.frame, w.count)
	w.batch.origins = w.origins
	w.err = w.sink(&w.batch)
	w.frame, w.count, w.origins = w.frame[:0], 0, w.origins[:0]
	if cap(w.frame) > 16*batchBytes { // do not keep the room that one giant took
		w.frame, w.batch = nil, Batch{}
	}
	return w.err
}

// A SizeError says that a record is larger than the job allows.
type SizeError struct {
	Limit int // in bytes
}

func (e *SizeError) Error() string {
	return fmt.Sprintf("a record is larger than the limit of %s (raise it with --max-record)", Size(e.Limit))
}
