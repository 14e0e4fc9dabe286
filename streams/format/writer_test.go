package format

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/streams"
)

func TestSettle(t *testing.T) {
	kv := []string{"k", "v"}
	for _, c := range []struct {
		path string
		o    WriteOptions
		want string // single, extension, separator and the options at fault
	}{
		{"out", WriteOptions{}, "false|||"},
		{"out.csv/", WriteOptions{}, "false|||"},
		{"out.gz", WriteOptions{}, "false|||"},
		{"-", WriteOptions{Format: "csv", Compress: "zstd"}, "false|.csv.zst||"},
		{"out.txt.gz", WriteOptions{}, "true|.gz||"},
		{"out.tsv", WriteOptions{}, "true|||"},
		{"out.tsv", WriteOptions{Columns: kv}, "true|.csv|tab|"},
		{"OUT.CSV", WriteOptions{Columns: kv}, "true|.csv||"},
		{"out.jsonl.zst", WriteOptions{}, "true|.jsonl.zst||"},
		{"out.csv", WriteOptions{Format: "jsonl", Compress: "gzip"}, "true|.jsonl||format compress"},
		{"out", WriteOptions{Columns: kv}, "false|||columns"},
		{"out.csv", WriteOptions{Columns: []string{"k", "k"}}, "true|.csv||columns"},
		{"out.jsonl", WriteOptions{Columns: []string{"a.b", "a"}}, "true|.jsonl||columns"},
	} {
		single, problems := c.o.Settle(c.path)
		equal(t, fmt.Sprintf("%s %v|%s|%s|%s", c.path, single, c.o.Extension(), c.o.Separator, atFault(problems)), c.path+" "+c.want)
	}
}

func atFault(problems []streams.OptionError) string {
	var names []string
	for _, p := range problems {
		names = append(names, p.Option)
	}
	return strings.Join(names, " ")
}

func TestCheck(t *testing.T) {
	for want, values := range map[string]map[string]any{
		"":                      {"format": "csv", "separator": "tab", "header_line": 0, "encoding": "cp1252", "trim": false},
		"columns separator":     {"columns": "a", "separator": ";"},
		"record_lines":          {"format": "jsonl", "record_lines": 4},
		"header_line separator": {"format": "csv", "separator": "::", "header_line": -1},
		"compress with_path":    {"format": "paths", "compress": "gzip", "with_path": true},
		"encoding":              {"encoding": "klingon"},
	} {
		var o ReadOptions
		equal(t, atFault(streams.Bind(&o, values)), "")
		equal(t, atFault(o.Check()), want)
	}
}

var awkward = [][]string{{"a,b", `"`}, {"", ""}, {" padded ", "line\nbreak\r"}, {"tab\t", `back\slash`}, {"007", "1.5"}, {"\x01é", "\x1a"}}

func awkwardLines() (lines []string) {
	for _, row := range awkward {
		lines = append(lines, escapedLine(row))
	}
	return lines
}

func TestJoinedPartsReadBack(t *testing.T) {
	lines := awkwardLines()
	for _, name := range []string{"out.txt", "out.txt.zst", "out.csv", "out.csv.gz", "out.tsv", "out.jsonl", "out.jsonl.zst"} {
		var o WriteOptions
		if !strings.Contains(name, "txt") {
			o.Columns = []string{"the key", "a,b.c"}
		}
		_, problems := o.Settle(name)
		equal(t, atFault(problems), "")
		joined := write(t, o, true) + write(t, o, false, lines[:2]...) + write(t, o, false) + write(t, o, false, lines[2:]...)
		r := mustRead(t, ReadOptions{Format: o.Format, Columns: o.Columns}, save(t, name, joined))
		equal(t, r.Lines, lines)
		onlyOne(t, r.warnings, "")
	}
}

func TestOthersCanReadOurCSV(t *testing.T) {
	o := WriteOptions{Format: "csv", Compress: "gzip", Columns: []string{"k", "v"}}
	z, err := gzip.NewReader(strings.NewReader(write(t, o, true, awkwardLines()...)))
	must(t, err)
	rows, err := csv.NewReader(z).ReadAll()
	must(t, err)
	equal(t, rows, append([][]string{o.Columns}, awkward...))
}

func TestJSONNumbersLoseNothing(t *testing.T) {
	o := WriteOptions{Format: "jsonl", Columns: []string{"a.v", "k", "a.w"}}
	for _, number := range []string{"0", "-12", "1.50", "9007199254740992", "0.30000000000000004", "1e+21", "2.5E-07"} {
		equal(t, write(t, o, true, number+"\tx\t"), `{"a":{"v":`+number+`,"w":""},"k":"x"}`+"\n")
	}
	for _, text := range []string{"007", "+1", "1.", ".5", "-0", "-", "9007199254740993", "0.12345678901234567890", "12e3", "1e+999", "1e-999", "NaN", "true", " 1"} {
		equal(t, write(t, o, true, text+"\tx\t"), `{"a":{"v":"`+text+`","w":""},"k":"x"}`+"\n")
	}
}

func TestUnwritableRecords(t *testing.T) {
	var b streams.Batch
	b.SetText([]byte("a\tb\tc\n"), streams.Origin{})
	for cause, o := range map[string]WriteOptions{
		"3 tab-separated fields, but columns names 2": {Format: "csv", Columns: []string{"k", "v"}},
		"3 tab-separated fields, but columns names 1": {Format: "jsonl", Columns: []string{"k"}},
		"set columns": {Format: "jsonl"},
	} {
		w, err := NewWriter(io.Discard, o, true)
		must(t, err)
		wantError(t, w.Write(&b), `"a\tb\tc"`, cause)
	}
}

func TestRecordsKeepAnyBytesAndKeys(t *testing.T) {
	for _, compress := range []string{"none", "zstd"} {
		var file bytes.Buffer
		w, err := NewWriter(&file, WriteOptions{Format: "records", Compress: compress}, true)
		must(t, err)
		out, big := streams.NewWriter(1<<30, w.Write), strings.Repeat("x", 2*frameSize)
		for _, r := range []streams.Record{{Key: []byte("a\tb\n"), Value: []byte("\x00\r\n")}, {Key: []byte(big)}, {}, {Value: []byte{}}} {
			must(t, out.EmitFrom(streams.Origin{}, r))
		}
		must(t, out.Flush())
		must(t, w.Close())
		o := ReadOptions{Format: "records"}
		r := mustRead(t, o, save(t, "part", file.String()))
		if !slices.Equal(r.Lines, []string{"a\tb\n\t\x00\r\n", big, "", "\t"}) {
			t.Fatalf("got %.20q", r.Lines)
		}
		equal(t, []any{r.Keys[0], r.Offsets}, []any{"a\tb\n", []int64{0, 1, 2, 3}})
		_, err = read(t, o, save(t, "part", file.String()[:file.Len()-5]))
		wantError(t, err, "part: ", "cut short")
		_, err = read(t, ReadOptions{}, save(t, "part", file.String()))
		wantError(t, err, `format = "records"`)
	}
}
