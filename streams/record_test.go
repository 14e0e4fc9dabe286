package streams_test

import (
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/streams"
)

func TestLinesAreWrittenBackAsRead(t *testing.T) {
	for line, want := range map[string]string{"": "", "a": "a", "a\t": "a=", "\tb": "=b", "a\tb\tc": "a=b\tc"} {
		r := streams.ParseLine([]byte(line))
		same(t, "record", show(r), want)
		same(t, "line", string(r.AppendLine([]byte(">"))), ">"+line)
	}
}

func TestOtherBackslashesStay(t *testing.T) {
	for field, want := range map[string]string{`C:\dir`: `C:\dir`, `end\`: `end\`, `\\\`: `\\`, `\x\t`: "\\x\t", `\\n`: `\n`} {
		same(t, field, string(streams.AppendUnescaped([]byte(">"), []byte(field))), ">"+want)
	}
}

func FuzzEscapes(f *testing.F) {
	for _, seed := range []string{"", "plain", "a\tb\nc\rd\\e", `\t`, `\`, "\\\t", "\xff\x00"} {
		f.Add(seed)
	}
	escaper := strings.NewReplacer("\t", `\t`, "\n", `\n`, "\r", `\r`, `\`, `\\`)
	f.Fuzz(func(t *testing.T, field string) {
		escaped := streams.AppendEscaped([]byte(">"), []byte(field))
		same(t, "escaped", string(escaped), ">"+escaper.Replace(field))
		same(t, "unescaped", string(streams.AppendUnescaped(nil, escaped)), ">"+field)
	})
}
