package text

import (
	"errors"
	"math"

	"github.com/expr-lang/expr/vm/runtime"
)

var (
	errIntegerOverflow = errors.New("the result does not fit in a 64-bit integer (use float() on an operand to round it)")
	errZeroDivisor     = errors.New("division by zero")
	errNotFinite       = errors.New("the result is not a finite number")
)

type numberOperator func(a, b any) (any, error)

// numberOperators are exact for integers and short decimals, so that
// 0.1 + 0.2 is 0.3. Other numbers are float64. Times and the like go to expr.
var numberOperators = map[string]numberOperator{
	"+":  arithmetic(addDecimals, func(x, y float64) float64 { return x + y }, runtime.Add),
	"-":  arithmetic(subtractDecimals, func(x, y float64) float64 { return x - y }, runtime.Subtract),
	"*":  arithmetic(multiplyDecimals, func(x, y float64) float64 { return x * y }, runtime.Multiply),
	"/":  division(arithmetic(divideDecimals, func(x, y float64) float64 { return x / y }, nil)),
	"%":  division(arithmetic(remainderOfDecimals, math.Mod, nil)),
	"**": arithmetic(raiseDecimal, math.Pow, nil),
	"^":  arithmetic(raiseDecimal, math.Pow, nil),
	"<":  comparison(runtime.Less),
	"<=": comparison(runtime.LessOrEqual),
	">":  comparison(runtime.More),
	">=": comparison(runtime.MoreOrEqual),
}

func comparison(compare func(a, b any) bool) numberOperator {
	return func(a, b any) (any, error) { return a != nil && b != nil && compare(a, b), nil }
}

func division(divide numberOperator) numberOperator {
	return func(a, b any) (any, error) {
		if y, ok := asFloat(b); ok && y == 0 && a != nil {
			return nil, errZeroDivisor
		}
		return divide(a, b)
	}
}

// An exactOperator returns nil if it has no exact result, and says whether
// that is because the result is too large.
type exactOperator func(a, b decimal) (result any, overflow bool)

func arithmetic(exact exactOperator, rounded func(x, y float64) float64, other func(a, b any) any) numberOperator {
	return func(a, b any) (any, error) {
		x, okX := asFloat(a)
		y, okY := asFloat(b)
		switch {
		case a == nil || b == nil:
			return nil, nil
		case okX && okY:
		case other != nil:
			return other(a, b), nil
		case okX:
			return nil, notNumber(b)
		default:
			return nil, notNumber(a)
		}
		p, okP := asDecimal(a)
		q, okQ := asDecimal(b)
		if okP && okQ {
			result, overflow := exact(p, q)
			if result != nil {
				return result, nil
			}
			_, wholeA := a.(int)
			if _, wholeB := b.(int); overflow && wholeA && wholeB {
				return nil, errIntegerOverflow
			}
		}
		return finite(rounded(x, y))
	}
}

func finite(x float64) (any, error) {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return nil, errNotFinite
	}
	return x, nil
}

func asFloat(v any) (float64, bool) {
	switch v := v.(type) {
	case int:
		return float64(v), true
	case int64:
		return float64(v), true
	case float64:
		return v, true
	}
	return 0, false
}

// A decimal is digits × 10^-places.
type decimal struct {
	digits, places int
	float          bool // it comes from a float64, so later steps may round it
}

// Up to 15 digits, every decimal has a float64 of its own.
const (
	maxDecimalPlaces = 15
	maxDecimalDigits = 1e15
)

// asDecimal finds the short decimal that a number stands for.
func asDecimal(v any) (decimal, bool) {
	switch v := v.(type) {
	case int:
		return decimal{digits: v}, true
	case int64:
		return decimal{digits: int(v)}, true
	case float64:
		for places, unit := 0, 1.0; places <= maxDecimalPlaces && math.Abs(v*unit) < maxDecimalDigits; places, unit = places+1, unit*10 {
			if digits := math.Round(v * unit); digits/unit == v {
				return decimal{int(digits), places, true}, true
			}
		}
	}
	return decimal{}, false
}

// value returns d as an int or the nearest float64, or nil if one division
// cannot give that.
func (d decimal) value() any {
	switch {
	case !d.float || d.places == 0 && inexactAsFloat(d.digits):
		return d.digits
	case d.places > 22 || inexactAsFloat(d.digits):
		return nil
	}
	return float64(d.digits) / math.Pow10(d.places)
}

func inexactAsFloat(n int) bool { return n > 1<<53 || n < -1<<53 }

func (d decimal) rounded(places int) decimal {
	if d.places > places {
		d.digits, d.places = int(math.Round(float64(d.digits)/math.Pow10(d.places-places))), places
	}
	return d
}

func multiplyInts(a, b int) (product int, ok bool) {
	product = a * b
	return product, a == 0 || product/a == b && (a != -1 || b != math.MinInt)
}

// onSameScale makes an operator of fn, which gets both operands in the finer
// of their units, and the result with all but its digits set.
func onSameScale(fn func(x, y int, d decimal) (any, bool)) exactOperator {
	return func(a, b decimal) (any, bool) {
		d := decimal{places: max(a.places, b.places), float: a.float || b.float}
		x, okX := multiplyInts(a.digits, int(math.Pow10(d.places-a.places)))
		y, okY := multiplyInts(b.digits, int(math.Pow10(d.places-b.places)))
		if !okX || !okY {
			return nil, true
		}
		return fn(x, y, d)
	}
}

var (
	addDecimals = onSameScale(func(x, y int, d decimal) (any, bool) {
		if d.digits = x + y; (d.digits > x) != (y > 0) {
			return nil, true
		}
		return d.value(), false
	})
	subtractDecimals = onSameScale(func(x, y int, d decimal) (any, bool) {
		if d.digits = x - y; (d.digits < x) != (y > 0) {
			return nil, true
		}
		return d.value(), false
	})
	divideDecimals = onSameScale(func(x, y int, d decimal) (any, bool) {
		switch {
		case x == math.MinInt && y == -1:
			return nil, true
		case x%y != 0:
			return float64(x) / float64(y), false
		}
		d.digits, d.places = x/y, 0
		return d.value(), false
	})
	remainderOfDecimals = onSameScale(func(x, y int, d decimal) (any, bool) {
		d.digits = x % y
		return d.value(), false
	})
)

func multiplyDecimals(a, b decimal) (any, bool) {
	digits, ok := multiplyInts(a.digits, b.digits)
	if !ok {
		return nil, true
	}
	return decimal{digits, a.places + b.places, a.float || b.float}.value(), false
}

func raiseDecimal(a, b decimal) (any, bool) {
	if b.places > 0 || b.digits < 0 {
		return nil, false
	}
	if b.digits > 64 {
		return nil, a.digits > 1 || a.digits < -1
	}
	d := decimal{1, a.places * b.digits, a.float || b.float}
	for range b.digits {
		var ok bool
		if d.digits, ok = multiplyInts(d.digits, a.digits); !ok {
			return nil, true
		}
	}
	return d.value(), false
}
