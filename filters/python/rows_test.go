package python

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
)

var (
	usualJSON = []string{
		"0", "-0", "-0.0", "7", "2147483647", "2147483648", "-2147483649", "35184372088832", "9223372036854775807", "-9223372036854775808",
		"1.5", "1E3", "1e-400", "0.1e+2", "5e-324", "true", "false", "null", "[]", "{ }", `""`, `"a"`, `"é"`, `"\u00e9"`, `"\u0100"`, `"\u0000"`, `"\ufffd"`,
		`"\ud83d\ude00"`, `"\"\\\/\b\f\n\r\t"`, `"1234567é"`, `"a long text that has no escape"`, `"a long text\nwith 漢字 and more after them"`, "\"\x7f\"",
	}
	unusualJSON = []string{
		"NaN", "-Infinity", "1e999", "9223372036854775808", `"\ud800"`, `"\udc00\ud800"`, `"\ud800\u0041"`, "\"\xff\"", "\"\xed\xa0\x80\"", "\"\xc3\\u00a9\"", "\"\t\"",
		"01", "1.", ".5", "+1", "1e", "-", "- 1", "tru", `"\x"`, `"\u12g4"`, `"\u+123"`, `"open`, "[1,]", "[,1]", `{"a":1,}`, `{"a"}`, `{1:2}`, "1 2", "\x01note\t1",
		strings.Repeat("[", 200) + strings.Repeat("]", 200),
	}
)

func randomJSON(r *rand.Rand, depth int) string {
	kind := r.IntN(3)
	if kind == 0 || depth == 0 {
		return usualJSON[r.IntN(len(usualJSON))]
	}
	items := make([]string, r.IntN(5))
	for i := range items {
		if items[i] = randomJSON(r, depth-1); kind == 1 { // keys that repeat, and that share a hash
			keys := []string{`"k"`, `"\u006b"`, `""`, `"a\"b"`, `"a\"c"`, `"é"`, fmt.Sprintf(`"k%d"`, r.IntN(1000))}
			items[i] = keys[r.IntN(len(keys))] + " :\t" + items[i]
		}
	}
	return fmt.Sprintf([]string{"{%s}", "[%s ]"}[kind-1], strings.Join(items, ", "))
}

func TestMarshalledJSONIsWhatPythonWouldParse(t *testing.T) {
	const compare = `
import json, marshal, sys
pairs = [[bytes.fromhex(part) for part in line.split()] for line in sys.stdin]
for text, data in pairs:
    want, got = json.loads(text), marshal.loads(data)
    assert ascii(got) == ascii(want) and got == want, (text, got)
print(len(pairs), end="")`
	r, pairs := rand.New(rand.NewPCG(1, 2)), new(bytes.Buffer)
	for range 500 {
		rows := make([]string, r.IntN(40))
		for i := range rows {
			rows[i] = randomJSON(r, 3)
		}
		text := "[" + strings.Join(rows, "\n,") + "]"
		data, ok := marshalJSON(nil, []byte(text))
		if !ok {
			t.Fatalf("%s is refused", text)
		}
		fmt.Fprintf(pairs, "%x %x\n", text, data)
	}
	python := exec.CommandContext(t.Context(), "python3", "-c", compare)
	python.Stdin = pairs
	if out, err := python.CombinedOutput(); err != nil || string(out) != "500" {
		t.Errorf("%v: %s", err, out)
	}
}

func TestUnusualJSONIsLeftToPython(t *testing.T) {
	for _, row := range unusualJSON {
		for _, after := range []string{"", `,"and a row after it"`} {
			if _, ok := marshalJSON(nil, []byte("["+row+after+"]")); ok {
				t.Errorf("%q is taken", row)
			}
		}
	}
}

func FuzzMarshalJSON(f *testing.F) {
	for _, row := range append(usualJSON, unusualJSON...) {
		f.Add([]byte(`[{"k":` + row + `},{"k":1}]`))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, ok := marshalJSON(nil, text); ok && !json.Valid(text) {
			t.Errorf("%q is no JSON", text)
		}
	})
}

func TestCopyingStopsAtEverySpecialByteAndNoOther(t *testing.T) {
	for _, copier := range []func(dst, text []byte) (int, bool){copyPlain, copyPlainWords} {
		for at := range 48 {
			for c := range 256 {
				text, dst, want := bytes.Repeat([]byte{'a'}, 48), make([]byte, 49), 48
				if text[at] = byte(c); c < ' ' || c == '"' || c == '\\' {
					want = at
				}
				n, wide := copier(dst[:48], text)
				if n != want || wide != (c > 127) || !bytes.Equal(dst[:n], text[:n]) || dst[48] != 0 {
					t.Fatalf("%q: got %q and %v, want %d bytes", text, dst[:n], wide, want)
				}
			}
		}
	}
}
