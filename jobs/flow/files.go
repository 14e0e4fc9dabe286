package flow

import (
	"bytes"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/streams"
)

// Read gives each record of a file, folder, glob or URL as a line without its
// end. With Set("follow", true) it goes on reading what is added.
func Read(f *Flow, path string, options ...Option) Stream[string] {
	name := f.nameOf("read", options)
	f.addStream(name, table{"read": literal(path), "to": name}, options)
	shape := filters.Spec{In: []filters.Port{{Name: "in"}}, UsesOrigin: true}
	return newStage(f, name, shape, func(in *instance, emit func(string)) (filters.Filter, error) {
		return filters.Filter{Process: func(_ int, b *streams.Batch) error { return in.readLines(b, emit) }}, nil
	})
}

// readLines makes one copy of a batch, so that the user may keep any line.
func (in *instance) readLines(b *streams.Batch, emit func(string)) error {
	data, keys := b.Keys()
	_, scattered := b.SharedValue() // a line is then not in one piece
	if !scattered {
		in.block = bytes.Clone(data)
	}
	for i, key := range keys {
		if line := b.Line(i); scattered {
			emit(string(line))
		} else {
			emit(view(in.block[key.Start:][:len(line)]))
		}
		if in.blamed {
			in.err, in.blamed = in.Bad(b, i, in.err), false
		}
		if in.err != nil {
			break
		}
	}
	return in.err
}

// Write puts each value on a line, in a folder, a file, or "-" for standard
// output. The fields of structs and the elements of slices get tabs between
// them. Strings are written as they are.
func Write[T any](s Stream[T], path string, options ...Option) {
	f := s.stage.flow
	shared := newCodec[T](f, false)
	from := s.leave(func(in *instance, out *streams.Writer) func(T) {
		c := shared.fork()
		return func(x T) { in.check(out.EmitLine(c.line(x))) }
	})
	f.addStream(f.nameOf("write", options), table{"from": from, "write": literal(path)}, options)
	f.writes = true
}
