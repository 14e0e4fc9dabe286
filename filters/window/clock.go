package window

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/watershed-hpc/watershed/streams"
)

// A clock reads and writes times, as milliseconds since 1970.
type clock struct {
	name    string
	unit    int64    // of a number; 0 for text
	layouts []string // of text, as package time has them
}

// Later numbers are taken for a mistake in the unit.
const lastTime = 1e14 // in the year 5138

func newClock(format string) (clock, error) {
	switch format {
	case "", "rfc3339":
		return clock{name: "RFC 3339", layouts: []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04:05", time.DateTime, "2006-01-02T15:04:05Z0700"}}, nil
	case "seconds":
		return clock{name: "seconds since 1970", unit: 1000}, nil
	case "milliseconds":
		return clock{name: "milliseconds since 1970", unit: 1}, nil
	case "clf":
		return clock{name: "the common log format", layouts: []string{"02/Jan/2006:15:04:05 -0700", "[02/Jan/2006:15:04:05 -0700]", "[02/Jan/2006:15:04:05", "02/Jan/2006:15:04:05"}}, nil
	}
	if !strings.Contains(format, "%") {
		return clock{}, fmt.Errorf("%w, or give a layout such as %%Y-%%m-%%d", streams.Unknown("time_format", format, []string{"rfc3339", "seconds", "milliseconds", "clf"}))
	}
	layout, err := translate(format)
	return clock{name: format, layouts: []string{layout}}, err
}

var directives = map[byte]string{
	'Y': "2006", 'y': "06", 'm': "01", 'b': "Jan", 'B': "January", 'd': "02", 'e': "_2", 'j': "002", 'a': "Mon", 'A': "Monday",
	'H': "15", 'I': "03", 'p': "PM", 'M': "04", 'S': "05", 'f': "999999999", 'z': "Z0700", 'F': time.DateOnly, 'T': time.TimeOnly, '%': "%",
}

// translate turns a layout of strptime into one of package time.
func translate(format string) (layout string, err error) {
	for rest := format; rest != ""; {
		text, after, found := strings.Cut(rest, "%")
		if time.Unix(1e9, 0).UTC().Format(text) != text {
			return "", fmt.Errorf("%q cannot stand for itself in a layout", text)
		}
		if layout += text; !found {
			break
		}
		if after == "" || directives[after[0]] == "" {
			return "", errors.New("a layout may have %Y %y %m %b %B %d %e %j %a %A %H %I %p %M %S %f %z %F %T and %%")
		}
		layout, rest = layout+directives[after[0]], after[1:]
	}
	return layout, nil
}

func (c clock) parse(text []byte) (ms int64, err error) {
	text = bytes.Trim(text, " ")
	if c.unit != 0 {
		if ms, ok := c.parseNumber(text); ok {
			return ms, nil
		}
	}
	for _, layout := range c.layouts {
		if t, err := time.Parse(layout, string(text)); err == nil {
			return t.UnixMilli(), nil
		}
	}
	return 0, fmt.Errorf("%.60q is not a time in %s (see the options time and time_format)", text, c.name)
}

// parseNumber rounds down to a millisecond, which no window cuts.
func (c clock) parseNumber(text []byte) (ms int64, ok bool) {
	text, negative := bytes.CutPrefix(text, []byte{'-'})
	whole, fraction, _ := bytes.Cut(text, []byte{'.'})
	for _, digit := range whole {
		if ms = 10*ms + int64(digit-'0')*c.unit; digit-'0' > 9 || ms > lastTime {
			return 0, false
		}
	}
	place, more := c.unit, int64(0)
	for _, digit := range fraction {
		if digit-'0' > 9 {
			return 0, false
		}
		if place /= 10; place == 0 && digit != '0' {
			more = 1
		}
		ms += int64(digit-'0') * place
	}
	if negative {
		ms = -ms - more
	}
	return ms, len(whole) > 0
}

// append writes a number in the unit that it was read in, and text as RFC 3339 in UTC.
func (c clock) append(dst []byte, ms int64) []byte {
	switch {
	case c.unit == 0:
		return time.UnixMilli(ms).UTC().AppendFormat(dst, time.RFC3339Nano)
	case ms%c.unit == 0:
		return strconv.AppendInt(dst, ms/c.unit, 10)
	}
	return strconv.AppendFloat(dst, float64(ms)/float64(c.unit), 'f', -1, 64)
}
