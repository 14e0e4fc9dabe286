package python

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/watershed-hpc/watershed/streams/column"
)

// A worker has four descriptors besides the standard ones, which stay the user's.
//
// On 3, a socket, messages go both ways. A message is the lengths of its header and its
// body, the header in JSON, and the body, which is buffers: each a length and its bytes,
// padded to a multiple of 8. Each unit starts with a setup, to which the answer is
// ready. Numbered batches follow, several at a time, and are answered in order: with
// pieces of output, and then done. A void takes back the batch's pieces so far.
//
// After a failed the worker waits on 4 for a byte that says whether to try again. After
// a fatal it waits for ever.
//
// 5 is the board: shared memory on which the worker notes which call it is in.
//
// 6 is the tray: shared memory that may hold the first buffer of a batch, until that is done.
const protocol = 2 // PROTOCOL in _protocol.py

type setup struct {
	Kind       string            `json:"kind"`
	Steps      []stepSetup       `json:"steps"` // the first takes the batches
	Form       string            `json:"form"`  // of those
	By         []string          `json:"by"`
	Key        []column.Field    `json:"key"` // if the keys of groups come as columns
	Params     map[string]string `json:"params"`
	Env        []string          `json:"env"`
	Continuous bool              `json:"continuous"`
	Trial      bool              `json:"trial"`
}

type stepSetup struct {
	Name        string         `json:"name"`
	Function    string         `json:"function"`
	Job         string         `json:"job"`
	Step        string         `json:"step"`
	Digest      string         `json:"digest"`
	Mode        string         `json:"mode"`
	BatchSize   int            `json:"batch_size"`
	BatchFormat string         `json:"batch_format"`
	Given       []column.Field `json:"given"`
	Recovers    bool           `json:"recovers"`
	Untouched   bool           `json:"untouched"` // its rows are records of the batch
	Ports       []portSetup    `json:"ports"`
}

// The forms of a piece. All but the first have the id of each row in their first buffer.
const (
	asCount   = "count"   // only steps in the same worker take the rows
	asMask    = "mask"    // the ids say which records of the batch pass
	asLines   = "lines"   // one more buffer; or an empty one, and the rows for appendJSONLines
	asColumns = "columns" // three more for each column
	asSample  = "sample"  // the header has the columns of all rows so far
)

type portSetup struct {
	Form     string         `json:"form"`
	Next     []int          `json:"next"` // steps
	Columns  []column.Field `json:"columns"`
	Declared bool           `json:"declared"`
	Peers    bool           `json:"peers"`
	JSON     bool           `json:"json"`
	Text     bool           `json:"text"`
}

type request struct {
	Kind   string `json:"kind"`
	Number int    `json:"number"`
	Rows   int    `json:"rows"`
	Tray   []int  `json:"tray,omitempty"` // where its first buffer starts and ends there
	Marks  []mark `json:"marks,omitempty"`
	Groups []int  `json:"groups,omitempty"` // the rows of each
	File   string `json:"file,omitempty"`   // has further messages, with rows of the last group
}

// A call is a row at a step. The upper half of its id is the number of its record in the batch.
type call struct {
	Step int   `json:"step"`
	ID   int64 `json:"id"`
}

// A mark tells a new worker what has become of a call in an earlier one.
type mark struct {
	call
	Kind  string `json:"kind"` // tried; given up; crashed, which it is to report; or suspect, to be called alone
	Cause string `json:"cause"`
}

// A message is any from the worker.
type message struct {
	call
	Kind     string
	Port     int
	Rows     int
	Cause    string
	Number   int
	Counts   map[string]int64
	Seconds  []float64 // in each step's function
	Took     float64   // in all
	Changers []int     // the filters that have changed a row
	Columns  []column.Field
	Enough   bool
	Same     bool

	raw     []byte
	buffers [][]byte
}

var errGarbled = errors.New("the worker's answer makes no sense (has a function written to descriptor 3?)")

// frame gives the parts of a message, in order. It copies no buffer.
func frame(header any, buffers ...[]byte) [][]byte {
	text, _ := json.Marshal(header) // the types are ours, and plain
	parts, size, glue := [][]byte{}, 0, append(make([]byte, 16), text...)
	for _, b := range buffers {
		if glue = binary.LittleEndian.AppendUint64(glue, uint64(len(b))); len(b) > 4<<10 {
			parts, glue = append(parts, glue, b), nil
		} else {
			glue = append(glue, b...)
		}
		glue, size = append(glue, make([]byte, -len(b)&7)...), size+8+len(b)+-len(b)&7
	}
	parts = append(parts, glue)
	binary.LittleEndian.PutUint64(parts[0], uint64(len(text)))
	binary.LittleEndian.PutUint64(parts[0][8:], uint64(size))
	return parts
}

// readMessage reuses the memory of raw.
func readMessage(r io.Reader, raw []byte) (*message, error) {
	raw = slices.Grow(raw[:0], 16)[:16]
	if _, err := io.ReadFull(r, raw); err != nil {
		return nil, err
	}
	header, body := binary.LittleEndian.Uint64(raw), binary.LittleEndian.Uint64(raw[8:])
	if header > 1<<28 || body >= 1<<32 {
		return nil, errGarbled
	}
	raw = slices.Grow(raw, int(header+body)+1)[:16+header+body] // with room for a line end
	if _, err := io.ReadFull(r, raw[16:]); err != nil {
		return nil, err
	}
	return parseMessage(raw)
}

func parseMessage(raw []byte) (*message, error) {
	m := &message{raw: raw}
	if len(raw) < 16 || binary.LittleEndian.Uint64(raw) > uint64(len(raw)-16) {
		return nil, errGarbled
	}
	end := 16 + binary.LittleEndian.Uint64(raw)
	if json.Unmarshal(raw[16:end], m) != nil || m.Rows < 0 {
		return nil, errGarbled
	}
	for body := raw[end:]; len(body) > 0; {
		if len(body)%8 != 0 || binary.LittleEndian.Uint64(body) > uint64(len(body)-8) {
			return nil, errGarbled
		}
		size := int(binary.LittleEndian.Uint64(body))
		m.buffers, body = append(m.buffers, body[8:8+size]), body[8+size+-size&7:]
	}
	return m, nil
}
