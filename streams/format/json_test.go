package format

import "testing"

func TestJSONLines(t *testing.T) {
	columns := func(names ...string) ReadOptions { return ReadOptions{Columns: names} }
	checkSamples(t, "jsonl", []sample{
		{name: "unchanged", content: "\ufeff{\"a\": 1}\r\n\n  \n[2]\n{oops\n3", want: []string{`{"a": 1}`, "[2]", "3"}, bad: "'o' at byte 2"},
		{name: "paths", content: `{"a":{"b":[1,{"c":1.50}]},"d":true}`, o: columns("a.b.1.c", "d", "a.b"), want: []string{"1.50\ttrue\t" + `[1,{"c":1.50}]`}},
		{name: "keys with dots", content: `{"a.b":1}` + "\n" + `{"a":{"b":2}}`, o: columns("a.b"), want: []string{"1", "2"}},
		{name: "missing and null", content: `{"k":null,"v":1}` + "\n{}\n", o: columns("k", "v"), want: []string{"\t1", "\t"}},
		{name: "escapes", content: `{"\u006b":"a\tb\n\\\u00e9\ud83d\ude00\""}`, o: columns("k"), want: []string{`a\tb\n\\é😀"`}},
		{name: "Python's numbers", content: `{"k":NaN,"v":-Infinity}`, o: columns("k", "v"), want: []string{"NaN\t-Infinity"}},
		{name: "UTF-16", content: encode(utf16LE, `{"k":"é"}`+"\r\n"), o: columns("k"), want: []string{"é"}},
		{name: "cut short", content: `{"k":1}` + "\n" + `{"k":2,"v":"ab`, o: columns("k"), want: []string{"1"}, bad: "the line ends"},
		{name: "two on a line", content: `{"k":1}{"k":2}`, o: columns("k"), bad: "the end of the line"},
		{name: "no object", content: "5\n", o: columns("k"), bad: "not a JSON object"},
		{name: "an array", content: `[{"k":1},{"k":2}]`, o: columns("k"), refusal: "jq -c '.[]'"},
		{name: "an indented array", content: "[\n {\"k\":1}\n]\n", refusal: "jq -c '.[]'"},
		{name: "indented", content: "{\n \"k\":1\n}\n", refusal: "several lines"},
		{name: "a misspelt column", content: `{"k":1,"V":2}`, o: columns("k", "v"), want: []string{"1\t"}, warning: `has "v"`},
		{name: "no such columns", content: `{"k":1}`, o: columns("v"), refusal: "no line has"},
	})
}
