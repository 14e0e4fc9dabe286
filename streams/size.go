package streams

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A Size is a number of bytes, written as 512MiB or 2G in flags and options.
// As in Slurm, every unit is a power of 1024.
type Size int64

const sizeUnits = "KMGT"

// UnmarshalText reads a number with an optional unit.
func (s *Size) UnmarshalText(text []byte) error {
	upper := strings.ToUpper(strings.TrimSpace(string(text)))
	unit := strings.TrimLeft(upper, "0123456789.")
	n, err := strconv.ParseFloat(upper[:len(upper)-len(unit)], 64)
	unit = strings.TrimSpace(unit)
	if unit != "" && unit != "B" {
		power := strings.IndexByte(sizeUnits, unit[0]) + 1
		if rest := unit[1:]; power == 0 || rest != "" && rest != "B" && rest != "IB" {
			err = strconv.ErrSyntax
		}
		n = math.Ldexp(n, 10*power)
	}
	if err != nil || n >= 1<<62 {
		return fmt.Errorf("%q is not a size, such as 512MiB or 2G", text)
	}
	*s = Size(n)
	return nil
}

// String rounds to one decimal of the largest unit that fits.
func (s Size) String() string {
	n, unit := float64(s), "B"
	for i := 0; n >= 1023.95 && i < len(sizeUnits); i++ { // which would print as 1024
		n, unit = n/1024, sizeUnits[i:i+1]+"iB"
	}
	return strings.TrimSuffix(strconv.FormatFloat(n, 'f', 1, 64), ".0") + " " + unit
}
