package aggregate

import (
	"math/big"
	"regexp"
	"strings"
	"testing"
)

var decimal = regexp.MustCompile(`^ *[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)? *$`)

// checkNumber holds the parser to a regular expression and math/big.
func checkNumber(t *testing.T, text string) {
	t.Helper()
	n, got := parseNumber([]byte(text))
	want, trimmed := notNumber, strings.Trim(text, " ")
	if trimmed == "" {
		want = isEmpty
	} else if decimal.MatchString(text) {
		want = isNumber
	}
	if got != want && (got != outOfRange || want != isNumber) {
		t.Fatalf("%q: verdict %d, want %d", text, got, want)
	}
	if got != isNumber {
		return
	}
	var c calculator
	c.setTerm(n, []byte(text))
	value := exact("1e" + big.NewInt(int64(-n.scale)).String())
	if value.Mul(value, new(big.Rat).SetInt(&c.term)); value.Cmp(exact(trimmed)) != 0 || max(int(n.scale), 0) != places(trimmed) {
		t.Fatalf("%q was read as %+v", text, n)
	}
}

func TestEveryShortValue(t *testing.T) {
	var extend func(text string)
	extend = func(text string) {
		checkNumber(t, text)
		for _, c := range "07.-+e " {
			if len(text) < 5 {
				extend(text + string(c))
			}
		}
	}
	extend("")
}

func TestEveryByteAtEveryPlace(t *testing.T) {
	for _, number := range []string{"1", "123", "12.5", "-123.456", "12345678", "-1234567.890123456", "0.00012345678901234567890"} {
		for i := range number {
			for c := range 256 {
				checkNumber(t, number[:i]+string([]byte{byte(c)})+number[i+1:])
			}
		}
	}
}

func TestRange(t *testing.T) {
	nines, zeros := strings.Repeat("9", maxPlaces), strings.Repeat("0", maxPlaces)
	for text, want := range map[string]verdict{
		"1.7976931348623157e+308": isNumber, "4.940656458412465442e-324": isNumber,
		"9e399": isNumber, "0.5e400": isNumber, "1e-400": isNumber, nines + "." + nines: isNumber, "-" + zeros + nines: isNumber,
		"1e400": outOfRange, "1e-401": outOfRange, "1" + zeros: outOfRange, "." + zeros + "1": outOfRange, "1e" + nines: outOfRange,
	} {
		if _, got := parseNumber([]byte(text)); got != want {
			t.Errorf("%.30q: verdict %d, want %d", text, got, want)
		}
	}
}

func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"-12.50", "1e-05", "0.30000000000000004", " 18446744073709551616.", "1,5"} {
		f.Add(seed)
	}
	f.Fuzz(checkNumber)
}
