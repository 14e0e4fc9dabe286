package jsonl

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/watershed-hpc/watershed/streams"
)

// lookUp finds a dotted path with encoding/json. It is nil if missing.
func lookUp(value json.RawMessage, path string) json.RawMessage {
	var members map[string]json.RawMessage
	var elements []json.RawMessage
	if json.Unmarshal(value, &members) != nil && json.Unmarshal(value, &elements) == nil {
		members = map[string]json.RawMessage{}
		for i, element := range elements {
			members[strconv.Itoa(i)] = element
		}
	}
	first, rest, dotted := strings.Cut(path, ".")
	if members[path] != nil || !dotted {
		return members[path]
	}
	return lookUp(members[first], rest)
}

func FuzzFields(f *testing.F) {
	for _, seed := range []string{
		`{"a":{"b":"x\ty","c":[1]},"k":-1.5e3}`, `{"a":{"b":1},"a":{},"k":null}`, `{"a.b":1, "a" : {"b":2}}`, `[[0,"\ud83d\ude00"]]`,
		`{"\u006b":"\ud83d long enough for words \u0041\\"}`, `{"k":01}`, `{"k":"\x"}`, `{"k":1,}`, `{"k":"é¢Ü` + "\x01" + `        "}`, `1e`, `tru`,
	} {
		f.Add(seed)
	}
	paths := []string{"k", "a.b", "a", "a.c.0", "0.1"}
	picker, checker := NewExtractor(paths), NewExtractor(nil)
	f.Fuzz(func(t *testing.T, line string) {
		valid, err := json.Valid([]byte(line)), checker.Scan([]byte(line))
		if strings.Contains(line, "\n") || strings.Contains(line, "NaN") || strings.Contains(line, "Infinity") {
			return
		}
		if valid != (err == nil) {
			t.Fatalf("valid is %v, but the error is %v", valid, err)
		}
		if picker.Scan([]byte(line)) != nil || !utf8.ValidString(line) {
			return
		}
		var want []string
		for _, path := range paths {
			raw, text := lookUp([]byte(line), path), ""
			if json.Unmarshal(raw, &text) != nil {
				text = string(raw)
			}
			want = append(want, string(streams.AppendEscaped(nil, []byte(text))))
		}
		key, value := picker.Record()
		if got := string(key) + "\t" + string(value); got != strings.Join(want, "\t") {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
