package flow

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unsafe"
)

// A coder is worked out once for a type, and then needs no reflection but to
// allocate slices whose elements have pointers. Its bytes say where they end,
// and their order is the natural order of the values.
type coder struct {
	put func(dst []byte, p unsafe.Pointer) []byte
	// get fills a zero value, and returns the rest of src.
	get func(src []byte, p unsafe.Pointer) []byte
	// text appends each field after a tab.
	text func(dst []byte, p unsafe.Pointer) []byte
	flat bool // the type has no pointers
}

// A compiler makes coders. It knows those under way, since a type may hold a
// slice of itself.
type compiler struct {
	forKey bool // equal values must have equal bytes
	made   map[reflect.Type]*coder
	err    error
}

func (c *compiler) coder(t reflect.Type) *coder {
	if c.made[t] == nil {
		c.made[t] = new(coder)
		*c.made[t] = c.compile(t)
	}
	return c.made[t]
}

var plainCoders = map[reflect.Kind]coder{
	reflect.Int: integerCoder[int](), reflect.Int8: integerCoder[int8](), reflect.Int16: integerCoder[int16](),
	reflect.Int32: integerCoder[int32](), reflect.Int64: integerCoder[int64](),
	reflect.Uint: integerCoder[uint](), reflect.Uint8: integerCoder[uint8](), reflect.Uint16: integerCoder[uint16](),
	reflect.Uint32: integerCoder[uint32](), reflect.Uint64: integerCoder[uint64](),
	reflect.Bool: boolCoder(), reflect.String: stringCoder(),
}

func (c *compiler) compile(t reflect.Type) coder {
	switch kind := t.Kind(); {
	case plainCoders[kind].put != nil:
		return plainCoders[kind]
	case kind == reflect.Float32:
		return floatCoder[float32](c.forKey)
	case kind == reflect.Float64:
		return floatCoder[float64](c.forKey)
	case kind == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[time.Time]()):
		return timeCoder()
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return bytesCoder()
	case kind == reflect.Slice:
		return sliceCoder(t, c.coder(t.Elem()))
	case kind == reflect.Array:
		parts := make([]part, t.Len())
		for i := range parts {
			parts[i] = part{c.coder(t.Elem()), uintptr(i) * t.Elem().Size()}
		}
		return partsCoder(parts)
	case kind == reflect.Struct:
		var parts []part
		for field := range t.Fields() {
			if field.Name != "_" {
				parts = append(parts, part{c.coder(field.Type), field.Offset})
			}
		}
		return partsCoder(parts)
	}
	c.err = fmt.Errorf("%s is not a boolean, a number, a string, a time, or a slice, array or struct of those", t)
	return coder{}
}

type integer interface {
	int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64
}

// putInteger writes the sign and the number of bytes, then those from the top.
func putInteger[T integer](dst []byte, x T) []byte {
	n := (bits.Len64(uint64(x)) + 7) / 8
	head := 0x80 + n
	if x < 0 {
		n = (bits.Len64(^uint64(x)) + 7) / 8
		head = 0x7f - n
	}
	dst = binary.BigEndian.AppendUint64(append(dst, byte(head)), uint64(x)<<(64-8*n))
	return dst[:len(dst)-8+n]
}

func getInteger[T integer](src []byte, to *T) []byte {
	n, x := int(src[0])-0x80, uint64(0)
	if n < 0 {
		n, x = ^n, ^x
	}
	for _, b := range src[1 : 1+n] {
		x = x<<8 | uint64(b)
	}
	*to = T(x)
	return src[1+n:]
}

func integerCoder[T integer]() coder {
	return coder{
		put: func(dst []byte, p unsafe.Pointer) []byte { return putInteger(dst, *(*T)(p)) },
		get: func(src []byte, p unsafe.Pointer) []byte { return getInteger(src, (*T)(p)) },
		text: func(dst []byte, p unsafe.Pointer) []byte {
			if x := *(*T)(p); x < 0 {
				return strconv.AppendInt(append(dst, '\t'), int64(x), 10)
			}
			return strconv.AppendUint(append(dst, '\t'), uint64(*(*T)(p)), 10)
		},
		flat: true,
	}
}

func boolCoder() coder {
	c := integerCoder[uint8]()
	c.text = func(dst []byte, p unsafe.Pointer) []byte { return strconv.AppendBool(append(dst, '\t'), *(*bool)(p)) }
	return c
}

func floatCoder[T float32 | float64](forKey bool) coder {
	const sign = 1 << 63
	return coder{
		put: func(dst []byte, p unsafe.Pointer) []byte {
			x := float64(*(*T)(p))
			switch code := math.Float64bits(x); {
			case math.IsNaN(x): // first, as for cmp.Compare
				return binary.BigEndian.AppendUint64(dst, 0)
			case code&sign == 0 || forKey && x == 0:
				return binary.BigEndian.AppendUint64(dst, code|sign)
			default:
				return binary.BigEndian.AppendUint64(dst, ^code)
			}
		},
		get: func(src []byte, p unsafe.Pointer) []byte {
			code := binary.BigEndian.Uint64(src)
			if code&sign == 0 {
				code = ^code ^ sign
			}
			*(*T)(p) = T(math.Float64frombits(code ^ sign))
			return src[8:]
		},
		text: func(dst []byte, p unsafe.Pointer) []byte {
			x, format := *(*T)(p), byte('f')
			if size := max(x, -x); size >= 1e21 || size < 1e-6 && size != 0 {
				format = 'e'
			}
			return strconv.AppendFloat(append(dst, '\t'), float64(x), format, -1, 8*int(unsafe.Sizeof(x)))
		},
		flat: true,
	}
}

// putString ends a string with 0 0, and writes a 0 within it as 0 1.
func putString(dst []byte, s string) []byte {
	for {
		i := strings.IndexByte(s, 0)
		if i < 0 {
			return append(append(dst, s...), 0, 0)
		}
		dst, s = append(append(dst, s[:i]...), 0, 1), s[i+1:]
	}
}

func getBytes(src []byte) (fresh, rest []byte) {
	for {
		i := strings.IndexByte(view(src), 0)
		if src[i+1] == 0 {
			return append(fresh, src[:i]...), src[i+2:]
		}
		fresh, src = append(fresh, src[:i+1]...), src[i+2:]
	}
}

// view is for bytes that do not change while the string is in use.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func stringCoder() coder {
	return coder{
		put: func(dst []byte, p unsafe.Pointer) []byte { return putString(dst, *(*string)(p)) },
		get: func(src []byte, p unsafe.Pointer) []byte {
			fresh, rest := getBytes(src)
			*(*string)(p) = view(fresh)
			return rest
		},
		text: func(dst []byte, p unsafe.Pointer) []byte { return append(append(dst, '\t'), *(*string)(p)...) },
	}
}

func bytesCoder() coder {
	return coder{
		put: func(dst []byte, p unsafe.Pointer) []byte { return putString(dst, view(*(*[]byte)(p))) },
		get: func(src []byte, p unsafe.Pointer) (rest []byte) {
			*(*[]byte)(p), rest = getBytes(src)
			return rest
		},
		text: func(dst []byte, p unsafe.Pointer) []byte { return append(append(dst, '\t'), *(*[]byte)(p)...) },
	}
}

func timeCoder() coder {
	return coder{
		put: func(dst []byte, p unsafe.Pointer) []byte {
			t := (*time.Time)(p)
			return putInteger(putInteger(dst, t.Unix()), t.Nanosecond())
		},
		get: func(src []byte, p unsafe.Pointer) []byte {
			var seconds, nanoseconds int64
			src = getInteger(getInteger(src, &seconds), &nanoseconds)
			*(*time.Time)(p) = time.Unix(seconds, nanoseconds).UTC()
			return src
		},
		text: func(dst []byte, p unsafe.Pointer) []byte {
			return (*time.Time)(p).AppendFormat(append(dst, '\t'), time.RFC3339Nano)
		},
	}
}

// A part is a field of a struct or an element of an array.
type part struct {
	*coder
	offset uintptr
}

func partsCoder(parts []part) coder {
	all := func(step func(*coder, []byte, unsafe.Pointer) []byte) func([]byte, unsafe.Pointer) []byte {
		return func(b []byte, p unsafe.Pointer) []byte {
			for _, part := range parts {
				b = step(part.coder, b, unsafe.Add(p, part.offset))
			}
			return b
		}
	}
	c := coder{
		put:  all(func(c *coder, b []byte, p unsafe.Pointer) []byte { return c.put(b, p) }),
		get:  all(func(c *coder, b []byte, p unsafe.Pointer) []byte { return c.get(b, p) }),
		text: all(func(c *coder, b []byte, p unsafe.Pointer) []byte { return c.text(b, p) }),
		flat: true,
	}
	for _, part := range parts {
		c.flat = c.flat && part.flat
	}
	return c
}

// A sliceHeader is the layout of any slice.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

// sliceCoder writes a 1 before each element, and a 0 at the end.
func sliceCoder(t reflect.Type, elem *coder) coder {
	size := int(t.Elem().Size())
	grow := func(s *sliceHeader) {
		more := max(s.cap, 4)
		if !elem.flat { // the collector must know the type
			reflect.NewAt(t, unsafe.Pointer(s)).Elem().Grow(more)
			return
		}
		room := unsafe.Pointer(unsafe.SliceData(make([]uint64, ((s.cap+more)*size+7)/8)))
		copy(unsafe.Slice((*byte)(room), s.len*size), unsafe.Slice((*byte)(s.data), s.len*size))
		s.data, s.cap = room, s.cap+more
	}
	return coder{
		put: func(dst []byte, p unsafe.Pointer) []byte {
			s := (*sliceHeader)(p)
			for i := range s.len {
				dst = elem.put(append(dst, 1), unsafe.Add(s.data, i*size))
			}
			return append(dst, 0)
		},
		get: func(src []byte, p unsafe.Pointer) []byte {
			s := (*sliceHeader)(p)
			for ; src[0] == 1; s.len++ {
				if s.len == s.cap {
					grow(s)
				}
				src = elem.get(src[1:], unsafe.Add(s.data, s.len*size))
			}
			s.cap = s.len // so that two takers cannot append into the same room
			return src[1:]
		},
		text: func(dst []byte, p unsafe.Pointer) []byte {
			s := (*sliceHeader)(p)
			for i := range s.len {
				dst = elem.text(dst, unsafe.Add(s.data, i*size))
			}
			return dst
		},
	}
}
