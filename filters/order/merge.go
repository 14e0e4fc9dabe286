package order

import (
	"bytes"
	"errors"

	"github.com/watershed-hpc/watershed/filters/internal/sorter"
	"github.com/watershed-hpc/watershed/streams"
)

// A merger joins sorted records. It keeps the left values of one key, which
// may spill, and goes through them for each of that key's right records.
type merger struct {
	*join
	key     []byte
	lefts   *sorter.Queue
	matched bool
}

func (j *join) merge() (err error) {
	m := merger{join: j, lefts: sorter.NewQueue(j.c, j.c.Memory/4)}
	defer func() {
		if closeErr := m.lefts.Close(); closeErr != nil {
			err = errors.Join(err, closeErr)
		}
	}()
	if err := j.sorter.Drain(m.take); err != nil {
		return err
	}
	return m.endKey()
}

func (m *merger) take(r streams.Record) error {
	if !bytes.Equal(r.Key, m.key) {
		if err := m.endKey(); err != nil {
			return err
		}
		m.key = append(m.key[:0], r.Key...)
	}
	side, value := int(r.Value[0]), r.Value[1:]
	switch {
	case side == left:
		return m.lefts.Add(streams.Record{Value: value})
	case m.lefts.Len() == 0:
		return m.emitAlone(right, streams.Record{Key: m.key, Value: value})
	}
	m.matched = true
	return m.lefts.Each(func(l streams.Record) error { return m.emit(m.key, left, l.Value, value) })
}

func (m *merger) endKey() error {
	if !m.matched && m.keeps[left] {
		err := m.lefts.Each(func(l streams.Record) error { return m.emitAlone(left, streams.Record{Key: m.key, Value: l.Value}) })
		if err != nil {
			return err
		}
	}
	m.matched = false
	return m.lefts.Close()
}
