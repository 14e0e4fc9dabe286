package format

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/files"
)

const sales = "city,amount,note\nLisbon,12.5,\"paid, late\"\nZürich,7,\"said \"\"no\"\"\nand left\"\n"

var salesRecords = []string{"Lisbon\t12.5\tpaid, late", "Zürich\t7\tsaid \"no\"\\nand left"}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(sales) }
	separated := func(s string) string { return edit(", ", ", ", ",", s) }
	samples := []sample{
		{name: "clean", content: sales},
		{name: "mark", content: "\ufeff" + sales},
		{name: "CRLF", content: edit("\nand", "\nand", "\n", "\r\n")},
		{name: "CR twice", content: edit("\nand", "\nand", "\n", "\r\r\n")},
		{name: "CR", content: edit("\n", "\r")},
		{name: "CR with LF in a cell", content: edit("\nand", "\nand", "\n", "\r")},
		{name: "mixed ends", content: edit("late\"\n", "late\"\r")},
		{name: "no last end", content: sales[:len(sales)-1]},
		{name: "Ctrl-Z", content: sales + "\x1a"},
		{name: "semicolons", content: separated(";")},
		{name: "bars", content: separated("|")},
		{name: "UTF-16 with tabs", content: encode(utf16LE, separated("\t"))},
		{name: "gzip", content: gzipped(t, sales)},
		{name: "decimal comma", content: strings.Replace(separated(";"), "12.5", "12,5", 1), warning: `decimal = "comma"`},
		{name: "decimal comma and tabs", content: strings.Replace(separated("\t"), "12.5", "12,5", 1), warning: `decimal = "comma"`},
		{name: "Excel's hint", content: "sep=:\r\n" + separated(":")},
		{name: "padded", content: separated(" , ")},
		{name: "empty rows", content: "\n" + edit("\nZ", "\n\n  \n,,\nZ") + ",,\n\n"},
		{name: "separator after all rows", content: edit("\nand", "\nand", "\n", ",\n")},
		{name: "separator after data", content: edit("\"\nand", "\"\nand", "\"\n", "\",\n"), warning: "row_names = false"},
		{name: "separator after the header", content: edit("note", "note,")},
		{name: "title", content: "Sales, by city\n\n" + sales, warning: "header_line = 3"},
		{name: "title without a gap", content: "Sales\n" + sales, warning: "header_line = 2"},
		{name: "padded title", content: "Sales,,\r\n,,\r\n" + sales, warning: "header_line = 3"},
		{name: "title that is a column's name", content: "Amount\n\n" + sales, warning: "header_line = 3"},
		{name: "title with a quote", content: "\"Sales\n" + sales, o: ReadOptions{HeaderLine: new(2)}},
		{name: "comments", content: "# it's \"raw\n" + edit("\nZ", "\n#,\"\nZ"), o: ReadOptions{Comment: "#"}},
		{name: "header again", content: edit("\nZ", "\n\ufeffcity,amount,note\nZ"), warning: "repeat the header"},
	}
	for i := range samples {
		samples[i].want = salesRecords
	}
	t.Run("all", func(t *testing.T) { checkSamples(t, "csv", samples) })
	samples = append(samples,
		sample{name: "names in another case", content: edit("city", " CITY ", "amount", "\"Amount \""), want: salesRecords},
		sample{name: "another order", content: "id,note,amount,city\n1,,2,x\n", want: []string{"x\t2\t"}},
	)
	for i := range samples {
		samples[i].o.Columns = []string{"city", "amount", "note"}
	}
	t.Run("named", func(t *testing.T) { checkSamples(t, "csv", samples) })
}

func TestCSVInDoubt(t *testing.T) {
	kv := ReadOptions{Columns: []string{"k", "v"}}
	late := "k;v\n" + strings.Repeat("a;1\n", 101)
	ones := slices.Repeat([]string{"a\t1"}, 101)
	checkSamples(t, "csv", []sample{
		{name: "empty", warning: "empty"},
		{name: "only a header", content: "k,v", o: kv},
		{name: "missing column", content: "k,amount\na,1\n", o: ReadOptions{Columns: []string{"amuont"}}, refusal: `did you mean "amount"`},
		{name: "column twice", content: "k,v,v\na,1,2\n", o: kv, refusal: "columns 2 and 3"},
		{name: "exact name first", content: "K,k,v\na,b,1\n", o: kv, want: []string{"b\t1"}},
		{name: "Latin-1 header", content: "k,H\xf6he\n", o: ReadOptions{Columns: []string{"Höhe"}}, refusal: "set encoding"},
		{name: "two separators", content: "a;b,c\nd;e,f\n", refusal: "set separator"},
		{name: "one settled", content: "a;b,c\nd;e,f\n", o: ReadOptions{Separator: ";"}, want: []string{"d\te,f"}},
		{name: "no header", content: "a,1\nb,2\n", refusal: "header_line"},
		{name: "no header, settled", content: "a,1\nb,2\n", o: ReadOptions{HeaderLine: new(0), Columns: []string{"2", "1"}}, want: []string{"1\ta", "2\tb"}},
		{name: "header past the end", content: "k,v\n", o: ReadOptions{HeaderLine: new(5)}, refusal: "header_line is 5"},
		{name: "details above", content: "by,me\n\nk,v\na,1\n", want: []string{"k\tv", "a\t1"}, warning: "header_line = 3"},
		{name: "total", content: "k,v\na,1\nTotal,1\n", want: []string{"a\t1", "Total\t1"}, warning: "looks like a total"},
		{name: "one column", content: "name\nSmith, John\nname\n", want: []string{"name"}, bad: "2 fields, not 1"},
		{name: "long row", content: "k,v,n\na,1,234,\nb,2,\n", o: kv, want: []string{"b\t2"}, bad: "4 fields, not 3"},
		{name: "short row", content: "k,v\na,1\nb\n", want: []string{"a\t1"}, bad: "short_rows"},
		{name: "short row, settled", content: "k,v\na,1\nb\n", o: ReadOptions{ShortRows: true}, want: []string{"a\t1", "b\t"}},
		{name: "unnamed value", content: "k,v\na,1,\nb,2,5\n", o: kv, want: []string{"a\t1"}, bad: "no name", warning: "row_names"},
		{name: "inches", content: "k,v\n5\" disk,1\n", want: []string{"5\" disk\t1"}},
		{name: "text after a quote", content: "k,v\n\"a\"b,1\nc,2\n", want: []string{"c\t2"}, bad: `quote = "none"`},
		{name: "open quote", content: "k,v\na,1\n\"b,2\nc,3\n", refusal: ":3: a quote in this row is never closed"},
		{name: "no quotes", content: "k\tv\n\"a\t1\n", o: ReadOptions{Quote: "none"}, want: []string{"\"a\t1"}},
		{name: "single quotes", content: "k,v\n'a,''b',1\n", o: ReadOptions{Quote: "single"}, want: []string{"a,'b\t1"}},
		{name: "spaces kept", content: "k,v\n a , b\n", o: ReadOptions{Trim: new(false)}, want: []string{" a \t b"}},
		{name: "escapes", content: "k\tv\n\"a\tb\"\tc\\d\n\"e\tf\"\t\n", want: []string{`a\tb` + "\t" + `c\\d`, `e\tf` + "\t"}},
		{name: "1,234", content: "k;v\na;1,234\n", refusal: `line 2: "1,234" may have decimals or thousands`},
		{name: "1.234", content: "k;v\na;1.234\n", refusal: "set decimal"},
		{name: "1.234 by commas", content: "k;v;w\na;1.234;0,5\n", o: kv, refusal: "set decimal"},
		{name: "1,234 by commas", content: "k;v;w\na;1,234;0,5\n", o: kv, want: []string{"a\t1.234"}, warning: "decimal"},
		{name: "1.234 by points", content: "k;v\na;1.234\nb;0.5\n", want: []string{"a\t1.234", "b\t0.5"}},
		{name: "1.234 by tabs", content: "k\tv\na\t1.234\n", want: []string{"a\t1.234"}},
		{name: "1.234 by tabs and commas", content: "k\tv\tw\na\t1.234\t0,5\n", o: kv, want: []string{"a\t1.234"}, warning: `line 2: "1.234" is left as it is`},
		{name: "1.234 by bars and commas", content: "k|v|w\na|7|0,5\nb|1.234|1\n", o: kv, want: []string{"a\t7", "b\t1.234"}, warning: `line 3: "1.234" is left as it is`},
		{name: "1.234 by tabs and both marks", content: "k\tv\tw\na\t1.234\t0,5\nb\t0.5\t1\n", o: kv, want: []string{"a\t1.234", "b\t0.5"}},
		{name: "groups", content: "k;v\na;-1.234,5\nb;1\u00a0234,5\nc;1.200\nd;1,5E-3\n", want: []string{"a\t-1234.5", "b\t1234.5", "c\t1200", "d\t1.5E-3"}, warning: "decimal"},
		{name: "late comma", content: late + "b;2,5\nc;1,234\n", want: append(ones, "b\t2.5"), bad: "set decimal", warning: ":103: \"2,5\" is read as the number 2.5"},
		{name: "text with commas", content: "k;v\na;x\nb;1,2\nc;y\n", want: []string{"a\tx", "b\t1,2", "c\ty"}},
		{name: "unnamed first column", content: ",v\n\na,x\n\nb,y\n", want: []string{"a\tx", "b\ty"}},
		{name: "addresses", content: "k;v\n192.168.100.200;0,5\n", want: []string{"192.168.100.200\t0.5"}, warning: `"0,5"`},
		{name: "codes with points", content: "k\tv\n1.400.300\t1\n", want: []string{"1.400.300\t1"}},
		{name: "telephones", content: "k;v\n555 123 456;1\n", want: []string{"555 123 456\t1"}},
		{name: "mostly missing", content: "k;v\na;NA\nb;NA\nc;1.234\n", o: ReadOptions{Decimal: "comma"}, want: []string{"a\tNA", "b\tNA", "c\t1234"}},
		{name: "not UTF-8", content: "k,v\nM\xfcller,1\n", want: []string{"M\xfcller\t1"}, warning: "windows-1252"},
		{name: "bytes kept", content: "k,v\nM\xfcller,1\n", o: ReadOptions{Encoding: "utf-8"}, want: []string{"M\xfcller\t1"}},
		{name: "bytes not read", content: "k,v\nM\xfcller,1\n", o: ReadOptions{Columns: []string{"v"}}, want: []string{"1"}},
		{name: "accents apart", content: "k,v\ne\u0301,1\n", want: []string{"e\u0301\t1"}, warning: "normalize"},
		{name: "accents joined", content: "k,v\ne\u0301,\"\n\u0301e\u0301\"\n", o: ReadOptions{Normalize: true}, want: []string{"\u00e9\t\\n\u0301\u00e9"}},
		{name: "quoted number", content: "k,v\na,\"1,234.5\"\n", want: []string{"a\t1,234.5"}, warning: "set decimal"},
		{name: "point", content: "k,v\na,\"1,234.5\"\n", o: ReadOptions{Decimal: "point"}, want: []string{"a\t1234.5"}},
		{name: "comma", content: "k;v\na;1.234\nb;1,234\n", o: ReadOptions{Decimal: "comma"}, want: []string{"a\t1234", "b\t1.234"}},
		{name: "keep", content: "k;v\na;1,5\n", o: ReadOptions{Decimal: "keep"}, want: []string{"a\t1,5"}},
	})
}

func TestCSVFilesFollowTheFirstHeader(t *testing.T) {
	o, first := ReadOptions{Format: "csv"}, save(t, "first", "k,v\na,1\n")
	r := mustRead(t, o, pipe(t, "v,k\n0,z\n"), first, save(t, "second", "V;K\n2,5;b\n"))
	equal(t, r.Lines, []string{"z\t0", "a\t1", "b\t2.5"})
	_, err := read(t, o, first, save(t, "other", "k,w\nb,2\n"))
	wantError(t, err, "other", `no column "v"`, "set columns")
}

func TestCSVWithAWideHeader(t *testing.T) {
	var header, row []string
	for i := range 20_000 {
		header, row = append(header, fmt.Sprint("gene", i)), append(row, fmt.Sprint(i))
	}
	f := save(t, "wide", strings.Join(header, ",")+"\n"+strings.Join(row, ",")+"\n")
	equal(t, mustRead(t, ReadOptions{Format: "csv", Columns: []string{"gene19999", "gene7"}}, f).Lines, []string{"19999\t7"})
}

func shortenLookBack(t testing.TB, n int64) {
	old := lookBack
	lookBack = n
	t.Cleanup(func() { lookBack = old })
}

func escapedLine(fields []string) string {
	var line []byte
	for _, field := range fields {
		line = append(streams.AppendEscaped(line, []byte(field)), '\t')
	}
	return string(line[:len(line)-1])
}

// Each alphabet defeats another short cut: no quotes, quotes that never tell
// inside from outside, and cells that look like rows.
func TestCSVIsCutExactly(t *testing.T) {
	shortenLookBack(t, 16)
	rng := rand.New(rand.NewPCG(3, 3))
	for _, cells := range [][]string{
		{"plain", "x"},
		{",", "\n", ",\n,", "x"},
		{"x", "", `"`, "a,b,c\nd,e,f\n", "\\\t", "\r\n"},
		append(slices.Repeat([]string{"x"}, 300), strings.Repeat("a,b,c\n", 400)),
	} {
		var text strings.Builder
		w, want := csv.NewWriter(&text), &result{}
		text.WriteString("k,v,w\n")
		for text.Len() < 300_000 {
			row := []string{cells[rng.IntN(len(cells))], cells[rng.IntN(len(cells))], cells[rng.IntN(len(cells))] + "\n"[:len(cells)/4%2]}
			if slices.Max(row) != "" {
				want.Lines, want.Offsets = append(want.Lines, escapedLine(row)), append(want.Offsets, int64(text.Len()))
				must(t, w.WriteAll([][]string{row}))
			}
		}
		got, o := &result{}, ReadOptions{Format: "csv"}
		sources, err := got.inspect(t, o, save(t, "in", text.String()))
		must(t, err)
		for limit, cuts := range map[int]int{8000: 100, 1 << 20: 10, 1 << 21: 0} {
			*got = result{}
			start := int64(0)
			for _, end := range append(randomCuts(rng, sources[0].Size, cuts), sources[0].Size) {
				if end > start { // a new reader remembers nothing
					must(t, got.reader(o, limit).Read(t.Context(), sources[0], start, end, got.writer()))
					start = end
				}
			}
			if !slices.Equal(got.Lines, want.Lines) || !slices.Equal(got.Offsets, want.Offsets) || got.Bad != nil {
				t.Fatalf("cells %.20q, limit %d: got %d records that differ from the %d written", cells[:2], limit, len(got.Lines), len(want.Lines))
			}
		}
	}
}

// A splitCheck checks that cuts change nothing, whatever the bytes, and that
// what encoding/csv accepts is read as it reads it.
type splitCheck struct {
	path       string
	got        result
	reader     *Reader
	references int
}

func newSplitCheck(t testing.TB) *splitCheck {
	shortenLookBack(t, 2)
	c := &splitCheck{path: t.TempDir() + "/in"}
	c.reader = c.got.reader(ReadOptions{}, 0)
	return c
}

func (c *splitCheck) run(t *testing.T, body string, step, flags uint8) {
	o := ReadOptions{Format: "csv", Separator: ",", Encoding: "utf-8", Decimal: "keep", HeaderLine: new(1), Trim: new(flags&1 != 0), Comment: "#"[:flags>>1&1]}
	header, dialect := "key,value\n", step>>5 // the top bits of step choose it
	if step &= 31; dialect&1 != 0 {
		header, o.Separator = "key value\n", blanks
	}
	o.Escape, o.Comment = `\`[:dialect>>1&1], o.Comment+"#,"[:dialect>>2*2]
	c.reader.Options, c.reader.MaxRecord, c.reader.unquoted = o, int(flags>>2), stretch{}
	c.reader.between = stretch{}
	sources, err := Inspect(t.Context(), []files.File{saveAs(t, c.path, header+body)}, o, nil)
	must(t, err)
	defer os.Remove(c.path)
	src := sources[0]
	src.Number = 1
	var cuts []int64
	for at := int64(0); at < src.Size; at += 1 + int64(step) + src.Size/100 {
		cuts = append(cuts, at)
	}
	c.got = result{}
	wholeErr := c.got.readCut(t, c.reader, src)
	whole := c.got
	c.got = result{forgets: step%2 == 0}
	if cutErr := c.got.readCut(t, c.reader, src, cuts...); (cutErr == nil) != (wholeErr == nil) {
		t.Fatalf("%q gives %v when cut, and %v when whole", body, cutErr, wholeErr)
	}
	if wholeErr == nil {
		c.got.same(t, &whole)
	}
	if wholeErr == nil {
		c.skipping(t, src, cuts, &whole)
	}
	if flags == 0 && dialect == 0 && !strings.ContainsAny(body, "\r\x1a") && !strings.Contains(body, "key,value") {
		c.compare(t, body, whole.Lines, wholeErr)
	}
}

// skipping reads with two readers in turn, so that neither has just read the
// split before its own.
func (c *splitCheck) skipping(t *testing.T, src Source, cuts []int64, want *result) {
	c.got = result{}
	readers := []*Reader{c.reader, c.got.reader(c.reader.Options, c.reader.MaxRecord)}
	for i, end := range slices.Concat(cuts[1:], []int64{src.Size}) {
		must(t, readers[i%2].Read(t.Context(), src, cuts[i], end, c.got.writer()))
	}
	c.got.same(t, want)
}

func (c *splitCheck) compare(t *testing.T, body string, got []string, gotErr error) {
	reference := csv.NewReader(strings.NewReader(body))
	reference.FieldsPerRecord = 2
	rows, err := reference.ReadAll()
	if err != nil {
		return
	}
	c.references++
	must(t, gotErr)
	var want []string
	for _, row := range rows {
		want = append(want, escapedLine(row))
	}
	isEmpty := func(line string) bool { return line == "\t" }
	equal(t, slices.DeleteFunc(got, isEmpty), slices.DeleteFunc(want, isEmpty))
}

func TestRandomCSVIsCutExactly(t *testing.T) {
	c, rng := newSplitCheck(t), rand.New(rand.NewPCG(5, 5))
	noise := []string{`"`, `""`, ",", "\n", "\r", " ", "#", "\t", "abc", "a,b\n", `,"`, "\"\n", `\`}
	cells := []string{"", "a", ` b\`, `""`, `""""`, `","`, "\"\n\"", "\"a,b\nc\"\"\n\""}
	for i := range 600 {
		body, flags := "", uint8(0)
		for range rng.IntN(20) {
			if i%3 == 0 {
				body += cells[rng.IntN(len(cells))] + "," + cells[rng.IntN(len(cells))] + "\n"
			} else {
				body, flags = body+noise[rng.IntN(len(noise))]+noise[rng.IntN(len(noise))], uint8(rng.IntN(256))
			}
		}
		c.run(t, body, uint8(rng.IntN(9)|rng.IntN(8)<<5*(i%3/2)), flags)
	}
	if c.references < 200 {
		t.Errorf("only %d files were compared with encoding/csv", c.references)
	}
}

func FuzzCSVSplits(f *testing.F) {
	for i, seed := range []string{
		"a,b\n\"c\nd\",\"e\"\"\"\n", "\"\",\"\"\n\"\n\",\",\"\n", "a\"b,c\n \"d\" ,e\r\n#\"\nf,g", "\"a\"b,\"c\n\"\n\"open", "a,b,c\nd\n\n,\n",
	} {
		f.Add(seed, uint8(i), uint8(i))
		f.Add(seed, uint8(3), uint8(0))
	}
	f.Fuzz(newSplitCheck(f).run)
}
