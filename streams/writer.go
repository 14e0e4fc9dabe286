package streams

import (
	"fmt"
	"slices"
)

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
	keys      []Span // the index of the frame, made as it is filled
	ends      []uint32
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
	return w.emit(key, value, 0, 0)
}

// EmitLine copies one line, without its end, whose key ends at the first tab.
func (w *Writer) EmitLine(line []byte) error {
	r := ParseLine(line)
	return w.emit(r.Key, r.Value, 0, 0)
}

// EmitFrom copies a record that stands for the input record at from, so that
// a later filter can still name its file and line.
func (w *Writer) EmitFrom(from Origin, r Record) error {
	return w.emit(r.Key, r.Value, from.File, from.Offset)
}

// emit takes its arguments apart, so that they all travel in registers.
func (w *Writer) emit(key, value []byte, file int, offset int64) error {
	at, size := len(w.frame), len(key)+len(value)
	if size >= shortRow || size > w.maxRecord || at == 0 || at+shortRow+3 > min(cap(w.frame), batchBytes) {
		return w.emitSlowly(Origin{file, offset}, Record{key, value})
	}
	w.noteOrigin(file, offset)
	row := w.frame[at : at+size+3]
	end := 2 + len(key)
	row[0], row[1] = byte(len(key)), 0
	copyShort(row[2:], key)
	w.keys = append(w.keys, Span{uint32(at + 2), uint32(at + end)})
	if value != nil {
		row[1], row[end] = byte(1+len(value)), '\t'
		copyShort(row[end+1:], value)
		end = len(row)
	}
	w.frame, w.ends = w.frame[:at+end], append(w.ends, uint32(at+end))
	return nil
}

// copyShort spares the commonest fields a call.
func copyShort(dst, src []byte) {
	if n := len(src); n >= 8 && n <= 16 {
		*(*[8]byte)(dst), *(*[8]byte)(dst[n-8:]) = [8]byte(src), [8]byte(src[n-8:])
	} else {
		copy(dst, src)
	}
}

func (w *Writer) noteOrigin(file int, offset int64) {
	if file != 0 || len(w.origins) > 0 {
		for len(w.origins) < len(w.keys) {
			w.origins = append(w.origins, Origin{})
		}
		w.origins = append(w.origins, Origin{file, offset})
	}
}

// emitSlowly takes any record. After an error the frame is empty, so that every
// record comes here.
func (w *Writer) emitSlowly(from Origin, r Record) error {
	size := len(r.Key) + len(r.Value)
	if size > w.maxRecord && w.err == nil {
		w.err, w.frame = &SizeError{Limit: w.maxRecord}, nil
	}
	// A large record travels alone, so that it cannot drag others past a limit.
	if w.err != nil || size >= batchBytes && w.Flush() != nil {
		return w.err
	}
	w.noteOrigin(from.File, from.Offset)
	w.frame = AppendRecord(w.frame, r)
	end, keyEnd := len(w.frame), len(w.frame)
	if r.Value != nil {
		keyEnd -= 1 + len(r.Value)
	}
	w.keys, w.ends = append(w.keys, Span{uint32(keyEnd - len(r.Key)), uint32(keyEnd)}), append(w.ends, uint32(end))
	if len(w.frame) >= batchBytes {
		return w.Flush()
	}
	w.frame = slices.Grow(w.frame, shortRow+3)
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
	if w.err != nil || len(w.keys) == 0 {
		return w.err
	}
	w.batch.reset(asRows, w.frame, len(w.keys))
	w.batch.keys, w.batch.ends, w.batch.origins = w.keys, w.ends, w.origins
	w.err = w.sink(&w.batch)
	w.frame, w.keys, w.ends, w.origins = w.frame[:0], w.keys[:0], w.ends[:0], w.origins[:0]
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
