package python

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/internal/rows"
	"github.com/watershed-hpc/watershed/filters/internal/sorter"
	"github.com/watershed-hpc/watershed/filters/internal/state"
	"github.com/watershed-hpc/watershed/streams"
)

// groups sort their input, and only then send it to the worker. To the sorter, the
// value of a record is the values of its key with their length, its row, and its origin.
type groups struct {
	*crew
	keyer    *keyer
	sorter   *sorter.Sorter
	bytes    []byte
	key      []byte  // of the last group
	overflow *parcel // rows of it on their way to a file
}

func startGroups(w *crew) filters.Filter {
	g := &groups{crew: w, keyer: w.head.grouping.newKeyer(), sorter: sorter.New(w.c, w.c.Memory/2)} // the rest is for the worker
	return filters.Filter{
		Process: g.process, Flush: w.flush, Save: g.sorter.Save, Restore: g.sorter.AddBatch, Finish: g.finish,
		Close: func() error { return errors.Join(w.close(), g.sorter.Close()) },
	}
}

func (g *groups) process(_ int, b *streams.Batch) error {
	k, form := g.keyer, g.head.form()
	if err := k.load(b, func(i int, cause error) error { return g.c.Bad(b, i, cause) }); err != nil {
		return err
	}
	for i := range k.batch.Len() {
		data := k.appendKey(g.bytes[:0], i)
		keyEnd := len(data)
		data = rows.Pack(append(data, 0, 0, 0, 0), k.values, i)
		binary.BigEndian.PutUint32(data[keyEnd:], uint32(len(data)-keyEnd-4))
		if form == "columns" {
			data = rows.AppendOrdered(data, k.batch.Columns(), i)
		} else {
			data = append(append(data, k.batch.Line(i)...), '\n')
		}
		from := k.batch.Origin(i)
		g.bytes = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(data, uint32(from.File)), uint64(from.Offset))
		if err := g.sorter.Add(streams.Record{Key: g.bytes[:keyEnd], Value: g.bytes[keyEnd:]}); err != nil {
			return err
		}
	}
	return nil
}

func (g *groups) finish() error {
	if err := g.begin(); err != nil {
		return err
	}
	g.overflow = g.newParcel()
	if err := g.sorter.Drain(g.add); err != nil {
		return err
	}
	if err := g.writeOverflow(); err != nil {
		return err
	}
	return g.drain()
}

// add takes the records in order. A parcel ends only with a group.
func (g *groups) add(r streams.Record) error {
	const originSize = 12
	if len(r.Value) < 4+originSize || int(binary.BigEndian.Uint32(r.Value)) > len(r.Value)-4-originSize {
		return state.ErrDamaged
	}
	rowStart, rowEnd := 4+binary.BigEndian.Uint32(r.Value), len(r.Value)-originSize
	if g.open.Rows == 0 || !bytes.Equal(r.Key, g.key) {
		if err := g.startGroup(r.Key, r.Value[4:rowStart]); err != nil {
			return err
		}
	}
	p, row, last := g.open, r.Value[rowStart:rowEnd], &g.open.Groups[len(g.open.Groups)-1]
	if p.size >= 4*parcelBytes && *last > 0 {
		p = g.overflow
	} else {
		*last++
	}
	p.noteRow(streams.Origin{File: int(binary.BigEndian.Uint32(r.Value[rowEnd:])), Offset: int64(binary.BigEndian.Uint64(r.Value[rowEnd+4:]))})
	if p.form != "columns" {
		p.addLine(bytes.TrimSuffix(row, []byte{'\n'}))
	} else if p.size += len(row); !rows.ReadOrdered(p.vectors, row) {
		return state.ErrDamaged
	}
	if g.overflow.size >= parcelBytes {
		return g.writeOverflow()
	}
	return nil
}

func (g *groups) startGroup(key, values []byte) error {
	if err := g.writeOverflow(); err != nil {
		return err
	}
	if g.open.size >= parcelBytes || g.isFull() {
		if err := g.send(); err != nil {
			return err
		}
	}
	g.key, g.open.Groups = append(g.key[:0], key...), append(g.open.Groups, 0)
	_, err := rows.Unpack(g.open.keys, values)
	return err
}

// writeOverflow lets a group be larger than memory, and still be tried again.
func (g *groups) writeOverflow() (err error) {
	if g.overflow.Rows == 0 {
		return nil
	}
	defer g.overflow.reset()
	p := g.open
	if p.overflow == nil {
		if p.overflow, err = os.CreateTemp(g.c.Scratch, "watershed-group-"); err == nil {
			p.File, err = procPath(p.overflow), os.Remove(p.overflow.Name())
		}
	}
	g.overflow.keys = nil
	for _, part := range g.overflow.message(nil) {
		if err == nil {
			g.c.Count(filters.SpilledBytes, int64(len(part)))
			_, err = p.overflow.Write(part)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot spill a large group (choose another folder with --scratch): %w", err)
	}
	return nil
}
