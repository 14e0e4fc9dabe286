package python

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"

	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/column"
)

// A parcel is a copy of the records of one batch for the worker. It is kept until
// it is answered, since a new worker may have to get it again.
type parcel struct {
	request
	form    string
	origins []streams.Origin
	size    int

	text    []byte // lines, or a JSON array with each item on a line
	lines   []streams.Span
	vectors []*column.Vector // in place of the text, or beside that of whole objects

	keys     []*column.Vector // of its groups
	overflow *os.File

	attempts map[call]int // that have failed
	restarts int          // for which no call was to blame
}

func (p *parcel) reset() {
	for _, list := range [][]*column.Vector{p.vectors, p.keys} {
		for _, v := range list {
			v.Reset(v.Type)
		}
	}
	closeFiles(p.overflow)
	*p = parcel{form: p.form, origins: p.origins[:0], text: p.text[:0], lines: p.lines[:0], vectors: p.vectors, keys: p.keys}
}

// units is what its time goes by.
func (p *parcel) units() int {
	if p.Groups != nil {
		return len(p.Groups)
	}
	return p.Rows
}

func (p *parcel) addLine(line []byte) {
	if need := len(line) + 3; cap(p.text)-len(p.text) < need { // append would grow by only a quarter
		p.text = slices.Grow(p.text, need+min(len(p.text), ampleParcelBytes))
	}
	switch {
	case p.form == "json" && len(p.lines) == 0:
		p.text = append(p.text, '[')
	case p.form == "json":
		p.text = append(p.text, '\n', ',')
	case len(p.lines) > 0:
		p.text = append(p.text, '\n')
	}
	start := len(p.text)
	p.text, p.size = append(p.text, line...), p.size+len(line)+2
	p.lines = append(p.lines, streams.Span{Start: uint32(start), End: uint32(len(p.text))})
}

func (p *parcel) noteRow(from streams.Origin) { p.Rows, p.origins = p.Rows+1, append(p.origins, from) }

func (p *parcel) line(i int) []byte { return p.text[p.lines[i].Start:p.lines[i].End] }

// message must be made again after a change of the marks. The tray may be nil.
func (p *parcel) message(tray []byte) [][]byte {
	buffers := [][]byte{p.text}
	switch p.Kind, p.Tray = "batch", nil; p.form {
	case "columns":
		buffers = buffersOf(p.vectors)
	case "json":
		buffers[0] = p.objects(tray)
	default:
		if bytes.Count(p.text, []byte{'\n'}) >= len(p.lines) {
			buffers = append(buffers, p.ends())
		}
	}
	return frame(p.request, append(buffers, buffersOf(p.keys)...)...)
}

// objects gives the JSON array in the form that is quickest to load. If that fits the
// parcel's part of the tray it stays there, which spares two copies through the socket.
func (p *parcel) objects(tray []byte) []byte {
	size := len(tray) / window
	start, array := p.Number%window*size, append(p.text, ']')
	marshalled, ok := marshalJSON(tray[start:start:start+size], array)
	switch {
	case !ok:
		return array
	case cap(marshalled) > size:
		return marshalled
	}
	p.Tray = []int{start, start + len(marshalled)}
	return nil
}

// ends tell the worker where to cut records that hold line breaks, as those of FASTQ do.
func (p *parcel) ends() (ends []byte) {
	for _, line := range p.lines {
		ends = binary.NativeEndian.AppendUint32(ends, line.End)
	}
	return ends
}

// record is the number of the record that a row was made of, or -1.
func (p *parcel) record(id int64) int {
	if i := id >> 32; i >= 0 && i < int64(p.Rows) {
		return int(i)
	}
	return -1
}

func (p *parcel) origin(id int64) streams.Origin {
	if i := p.record(id); i >= 0 {
		return p.origins[i]
	}
	return streams.Origin{}
}
