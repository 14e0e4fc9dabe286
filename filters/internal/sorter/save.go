package sorter

import "github.com/watershed-hpc/watershed/streams"

// Each calls fn with every record, in no order, and removes none.
func (s *Sorter) Each(fn func(streams.Record) error) error {
	for _, run := range s.runs.list {
		r, err := open(&s.runs.file, run.part)
		if err == nil {
			err = r.each(fn)
		}
		if err != nil {
			return err
		}
	}
	for _, e := range s.arena.entries {
		r, _ := parseRow(s.arena.from(e))
		if err := fn(r.record()); err != nil {
			return err
		}
	}
	return nil
}

// Save is the hook of a filter whose state is the Sorter. AddBatch restores it.
func (s *Sorter) Save(w *streams.Writer) error {
	return s.Each(func(r streams.Record) error { return w.Emit(r.Key, r.Value) })
}
