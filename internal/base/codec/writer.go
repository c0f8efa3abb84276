package codec

import (
	"encoding/binary"
	"math"
)

// The first bytes of msgpack's values. A family's wider forms follow its narrowest in order.
const (
	tagShortArray  = 0x90
	tagShortString = 0xa0
	tagNil         = 0xc0
	tagFalse       = 0xc2
	tagTrue        = 0xc3
	tagBytes8      = 0xc4
	tagUint8       = 0xcc
	tagInt8        = 0xd0
	tagString8     = 0xd9
	tagArray16     = 0xdc
)

// A Writer is what generated coders encode with. It writes the very bytes that reflection would.
type Writer struct {
	buf   []byte
	start int
	err   error
}

// NewWriter returns a Writer that appends one value to buf.
func NewWriter(buf []byte) Writer { return Writer{buf: buf, start: len(buf)} }

// Finish returns the extended buffer, or an error if [Unmarshal] would refuse the value.
func (w *Writer) Finish() ([]byte, error) {
	if w.err == nil {
		w.err = scan(w.buf[w.start:])
	}
	return w.buf, w.err
}

// Nil writes a nil pointer or slice.
func (w *Writer) Nil() { w.buf = append(w.buf, tagNil) }

// Bool writes a truth value.
func (w *Writer) Bool(v bool) {
	if v {
		w.buf = append(w.buf, tagTrue)
	} else {
		w.buf = append(w.buf, tagFalse)
	}
}

// Uint writes a number in its shortest form.
func (w *Writer) Uint(v uint64) {
	switch {
	case v <= math.MaxInt8:
		w.buf = append(w.buf, byte(v))
	case v <= math.MaxUint32:
		w.sized(tagUint8, uint32(v))
	default:
		w.buf = binary.BigEndian.AppendUint64(append(w.buf, tagUint8+3), v)
	}
}

// Int writes a number in its shortest form, which is unsigned if it can be.
func (w *Writer) Int(v int64) {
	switch {
	case v >= 0:
		w.Uint(uint64(v))
	case v >= -32:
		w.buf = append(w.buf, byte(v))
	case v >= math.MinInt8:
		w.buf = append(w.buf, tagInt8, byte(v))
	case v >= math.MinInt16:
		w.buf = binary.BigEndian.AppendUint16(append(w.buf, tagInt8+1), uint16(v))
	case v >= math.MinInt32:
		w.buf = binary.BigEndian.AppendUint32(append(w.buf, tagInt8+2), uint32(v))
	default:
		w.buf = binary.BigEndian.AppendUint64(append(w.buf, tagInt8+3), uint64(v))
	}
}

// String writes text.
func (w *Writer) String(v string) {
	if len(v) < 32 {
		w.buf = append(w.buf, tagShortString|byte(len(v)))
	} else {
		w.sized(tagString8, uint32(len(v)))
	}
	w.buf = append(w.buf, v...)
}

// Bytes writes a slice of bytes, which may be nil.
func (w *Writer) Bytes(v []byte) {
	if v == nil {
		w.Nil()
		return
	}
	w.sized(tagBytes8, uint32(len(v)))
	w.buf = append(w.buf, v...)
}

// Array begins a struct or a slice, whose n values must follow.
func (w *Writer) Array(n int) {
	switch {
	case n < 16:
		w.buf = append(w.buf, tagShortArray|byte(n))
	case n <= math.MaxUint16:
		w.buf = binary.BigEndian.AppendUint16(append(w.buf, tagArray16), uint16(n))
	default:
		w.buf = binary.BigEndian.AppendUint32(append(w.buf, tagArray16+1), uint32(n))
	}
}

// sized writes n in one, two or four bytes, after that form's tag in a family.
func (w *Writer) sized(family byte, n uint32) {
	switch {
	case n <= math.MaxUint8:
		w.buf = append(w.buf, family, byte(n))
	case n <= math.MaxUint16:
		w.buf = binary.BigEndian.AppendUint16(append(w.buf, family+1), uint16(n))
	default:
		w.buf = binary.BigEndian.AppendUint32(append(w.buf, family+2), n)
	}
}

// WriteReflected writes what v points to, for which the caller has no code of its own.
func WriteReflected[T any](w *Writer, v *T) {
	if v == nil {
		w.Nil()
		return
	}
	var err error
	w.buf, err = Append(w.buf, v)
	if err != nil {
		w.err = err
	}
}
