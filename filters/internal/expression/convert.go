package expression

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/watershed-hpc/watershed/streams/column"
)

const (
	intDigits   = 19
	secondsADay = 24 * 60 * 60
	// maxDays is about the years that a date's text can have.
	maxDays = 365 * 999_999_999
)

var (
	errIntOverflow     = errors.New("the result does not fit in a 64-bit integer (use decimal() or float() on an operand)")
	errDecimalOverflow = errors.New("the result has too many digits for its decimal type (float() would round it)")
	errInexact         = errors.New("digits after the point would be lost (round() it first)")
	errTimeOverflow    = errors.New("the result is beyond all dates")
)

func decimalType(precision, scale int) column.Type {
	return column.Type{Kind: column.Decimal, Precision: min(precision, maxDigits), Scale: scale}
}

func isNumber(t column.Type) bool {
	return t.Kind == column.Int || t.Kind == column.Float || t.Kind == column.Decimal
}

func isMoment(t column.Type) bool { return t.Kind == column.Date || t.Kind == column.Timestamp }
func isString(t column.Type) bool { return t.Kind == column.Text || t.Kind == column.Bytes }

// wholeDigits counts those before the point of an int or a decimal.
func wholeDigits(n *node) int {
	if x, ok := n.integer(); ok {
		return len(widen(x).abs().big().String())
	} else if n.typ.Kind == column.Int {
		return intDigits
	}
	return n.typ.Precision - n.typ.Scale
}

// common finds the type in which some values can meet. It gives them back with
// nil, and any literal that stands for a time, typed.
func common(args []*node) (t column.Type, typed []*node, err error) {
	typed = slices.Clone(args)
	first := slices.Index(args, slices.MaxFunc(args, func(a, b *node) int { return firmness(a) - firmness(b) }))
	t, digits := args[first].typ, 0
	for i, n := range args {
		if typed[i], err = adapt(n, args[first].typ); err != nil {
			return t, nil, err
		}
		var ok bool
		if t, ok = widerType(t, typed[i].typ); !ok {
			return t, nil, mismatch(args[min(i, first)], args[max(i, first)])
		}
		digits = max(digits, wholeDigits(typed[i]))
	}
	if t.Stored, t.Basis = "", 0; t.Kind == column.Decimal {
		t = decimalType(digits+t.Scale, t.Scale)
	}
	return t, typed, nil
}

// firmness is the higher, the less a value's type yields to that of another.
func firmness(n *node) int {
	switch _, isText := n.text(); {
	case n.form == isUntypedNull:
		return 0
	case n.typ.Kind == column.JSON:
		return 1
	case isText:
		return 2
	}
	return 3
}

// adapt gives a type to a value that takes it from what it meets.
func adapt(n *node, to column.Type) (*node, error) {
	text, isText := n.text()
	switch {
	case n.form == isUntypedNull:
		return null(to), nil
	case isText && (isMoment(to) || to.Kind == column.Time):
		return timeLiteral(text, to)
	case n.typ.Kind != column.JSON || to.Kind >= column.List:
	case isNumber(to):
		return number(n), nil
	case isString(to):
		return printed(n), nil
	default:
		return parsed(n, to), nil
	}
	return n, nil
}

// timeLiteral reads a literal as a date, a time or a timestamp that can meet one of the given type.
func timeLiteral(text string, meets column.Type) (*node, error) {
	types := []column.Type{{Kind: column.Time, Scale: meets.Scale}, {Kind: column.Time, Scale: 9}}
	if isMoment(meets) {
		zone := ""
		if meets.Zone != "" {
			zone = "UTC"
		}
		types = []column.Type{dateType, {Kind: column.Timestamp, Scale: meets.Scale, Zone: zone}, {Kind: column.Timestamp, Scale: 9, Zone: zone}}
	}
	for _, t := range types {
		if n, err := literal(t, text); err == nil && text != "" {
			return n, nil
		}
	}
	example := map[column.Kind]string{column.Date: "2024-01-31", column.Timestamp: "2024-01-31 23:59:59", column.Time: "23:59:59"}
	return nil, fmt.Errorf("%q is not of type %s, as %q is", text, meets, example[meets.Kind])
}

// widerType leaves a decimal's precision to its caller.
func widerType(a, b column.Type) (_ column.Type, ok bool) {
	scale := max(a.Scale, b.Scale)
	switch {
	case a.Like(b):
		return a, true
	case isNumber(a) && isNumber(b) && (a.Kind == column.Float || b.Kind == column.Float):
		return floatType, true
	case isNumber(a) && isNumber(b):
		return decimalType(maxDigits, scale), true
	case isString(a) && isString(b):
		return column.Type{Kind: column.Bytes}, true
	case a.Kind == column.Date && isMoment(b):
		return b, true
	case isMoment(a) && b.Kind == column.Date:
		return a, true
	}
	a.Scale = scale
	return a, a.Kind == b.Kind && (a.Kind == column.Time || a.Kind == column.Timestamp && (a.Zone == "") == (b.Zone == ""))
}

func mismatch(a, b *node) error {
	advice := ""
	for _, pair := range [][2]*node{{a, b}, {b, a}} {
		switch x, y := pair[0], pair[1]; {
		case x.typ.Kind == column.Text && x.constant == nil && (isNumber(y.typ) || isMoment(y.typ)):
			advice = textAdvice(x, y.typ)
		case x.typ.Kind == column.Text && x.constant != nil && isNumber(y.typ):
			advice = "; a number has no quotes"
		case x.typ.Kind == column.Timestamp && y.typ.Kind == column.Timestamp:
			advice = `; only one has a zone, and local(t, "UTC") drops it`
		}
	}
	return fmt.Errorf("%s and %s are of different types%s", a, b, advice)
}

// textAdvice says how text becomes a number or a time.
func textAdvice(n *node, wanted column.Type) string {
	function := "num"
	if !isNumber(wanted) {
		function = wanted.Kind.String()
	}
	advice := fmt.Sprintf("; %s(%s) converts the text", function, n.tree)
	if n.form == isColumn {
		advice += ", as does types on the read, and the run will name any value that does not fit (without an edition, infer_types = true may do)"
	}
	return advice
}

// unify converts some values to their common type.
func unify(args []*node) (column.Type, []*node, error) {
	t, typed, err := common(args)
	for i, n := range typed {
		typed[i] = convert(n, t)
	}
	return t, typed, err
}

// convert takes a node to a type that [common] has found for it, or a number to any type of number.
func convert(n *node, to column.Type) *node {
	from := n.typ
	switch {
	case n.form == isUntypedNull:
		return null(to)
	case from.Like(to):
		return n
	case to.Kind.InSpans() || from.Kind == column.Float:
		return retyped(n, to)
	case to.Kind == column.Float:
		return newNode(to, exactToFloat, n).as(isRising)
	case from.Kind == column.Date:
		unit, _ := tenTo[to.Scale].times(widen(secondsADay))
		return scaled(n, to, unit)
	case to.Scale < from.Scale:
		return newNode(to, dropZeros, n)
	}
	return scaled(n, to, tenTo[to.Scale-from.Scale])
}

// retyped gives the same values another type that is held in the same way.
func retyped(n *node, to column.Type) *node {
	return newNode(to, func(s *step) {
		in, out := s.in[0], s.out
		copy(out.Ints, in.Ints)
		copy(out.Floats, in.Floats)
		copy(out.Spans, in.Spans)
		out.High = append(out.High, in.High...)
		out.Borrow(in.Data)
	}, n).as(isRising)
}

func scaled(n *node, to column.Type, factor wide) *node {
	mayExceed := to.Kind == column.Decimal && to.Precision < intDigits && wholeDigits(n) > to.Precision-to.Scale
	return newNode(to, func(s *step) {
		if in := s.in[0]; mayExceed || len(in.High) > 0 || !factor.narrow() || !scaleInts(s.out.Ints, in.Ints, int64(factor.low)) {
			for i := range s.each {
				x, ok := wideAt(in, i).times(factor)
				s.setExact(i, x, ok)
			}
		}
	}, n).as(isRising)
}

func scaleInts(out, in []int64, factor int64) (ok bool) {
	limit, over := math.MaxInt64/factor, int64(0)
	for i, x := range in[:len(out)] {
		out[i] = x * factor
		over |= bit(x > limit) | bit(x < -limit)
	}
	return over == 0
}

func dropZeros(s *step) {
	unit := tenTo[s.args[0].typ.Scale-s.typ.Scale]
	for i := range s.each {
		if x, rest := wideAt(s.in[0], i).divided(unit); rest == (wide{}) {
			s.setExact(i, x, true)
		} else {
			s.fail(i, errInexact)
		}
	}
}

// setExact sets row i if x could be computed, and its type can hold it.
func (s *step) setExact(i int, x wide, ok bool) {
	limit, reason := widen(maxDays), errTimeOverflow
	switch s.typ.Kind {
	case column.Int:
		ok, limit, reason = ok && x.narrow(), tenTo[maxDigits], errIntOverflow
	case column.Decimal:
		limit, reason = tenTo[s.typ.Precision], errDecimalOverflow
	case column.Timestamp, column.Time:
		limit, _ = widen(maxDays * secondsADay).times(tenTo[s.typ.Scale])
	}
	if ok && x.compare(limit) < 0 && x.compare(limit.negated()) > 0 {
		s.setWide(i, x)
	} else {
		s.fail(i, reason)
	}
}

// exactToFloat gives the nearest float.
func exactToFloat(s *step) {
	in, scale := s.in[0], s.args[0].typ.Scale
	unit, oneDivision := math.Pow10(scale), len(in.High) == 0 && scale <= 22
	for i, x := range in.Ints {
		if oneDivision && (scale == 0 || uint64(x+1<<53) <= 1<<54) {
			s.out.Floats[i] = float64(x) / unit
		} else {
			s.scratch = in.Print(s.scratch[:0], i)
			s.out.Floats[i], _ = strconv.ParseFloat(view(s.scratch), 64)
		}
	}
}
