package codec

import (
	"errors"
	"math"
)

// slabSize is the most memory that short slices of bytes share, and so the most that one keeps alive.
const slabSize = 1024

var errType = errors.New("a value does not fit its field")

// A Reader is what generated coders decode with. Any value may be nil, which reads as zero. After
// an error all read as zero, so only [Reader.Finish] needs checking.
type Reader struct {
	data []byte // what is left; scan has passed it, so each value is whole and each length within the limits
	slab []byte
	err  error
}

// NewReader returns a Reader of the one value in data, which is not trusted.
func NewReader(data []byte) Reader {
	if err := scan(data); err != nil {
		return Reader{err: err}
	}
	return Reader{data: data}
}

// Finish returns the first error.
func (r *Reader) Finish() error { return r.err }

func (r *Reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.data = nil
}

func (r *Reader) tag() byte {
	if len(r.data) == 0 {
		return tagNil
	}
	tag := r.data[0]
	r.data = r.data[1:]
	return tag
}

func (r *Reader) take(n uint64) []byte {
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

// number reads the unsigned number of 1<<form bytes that follows a tag.
func (r *Reader) number(form byte) (n uint64) {
	for _, b := range r.take(1 << form) {
		n = n<<8 | uint64(b)
	}
	return n
}

// Nil reports whether the next value is nil, and if so passes it.
func (r *Reader) Nil() bool {
	if len(r.data) > 0 && r.data[0] != tagNil {
		return false
	}
	r.tag()
	return true
}

// Array begins a struct or a slice, and returns how many values follow.
func (r *Reader) Array() int {
	switch tag := r.tag(); {
	case tag&0xf0 == tagShortArray:
		return int(tag & 0x0f)
	case tag == tagArray16, tag == tagArray16+1:
		return int(r.number(1 + tag - tagArray16))
	case tag != tagNil:
		r.fail(errType)
	}
	return 0
}

// Skip passes a value, and returns its encoding.
func (r *Reader) Skip() []byte {
	rest, err := skip(r.data)
	if err != nil {
		r.fail(err)
		return nil
	}
	return r.take(uint64(len(r.data) - len(rest)))
}

// integer returns a number in two's complement, and its sign, since neither int64 nor uint64 holds them all.
func (r *Reader) integer() (bits uint64, negative bool) {
	switch tag := r.tag(); {
	case tag <= math.MaxInt8:
		return uint64(tag), false
	case tag >= 0xe0:
		return uint64(int8(tag)), true
	case tag&^3 == tagUint8:
		return r.number(tag & 3), false
	case tag&^3 == tagInt8:
		unused := 64 - 8<<(tag&3)
		n := int64(r.number(tag&3)) << unused >> unused
		return uint64(n), n < 0
	case tag != tagNil:
		r.fail(errType)
	}
	return 0, false
}

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// ReadInteger reads a number, and fails if v can't hold it.
func ReadInteger[T integer](r *Reader, v *T) {
	bits, negative := r.integer()
	*v = T(bits)
	if uint64(*v) != bits || (*v < 0) != negative {
		r.fail(errType)
	}
}

// ReadBool reads a truth value.
func ReadBool[T ~bool](r *Reader, v *T) {
	tag := r.tag()
	*v = tag == tagTrue
	if tag != tagTrue && tag != tagFalse && tag != tagNil {
		r.fail(errType)
	}
}

// ReadString reads text.
func ReadString[T ~string](r *Reader, v *T) {
	switch tag := r.tag(); {
	case tag&0xe0 == tagShortString:
		*v = T(r.take(uint64(tag & 0x1f)))
	case tagString8 <= tag && tag <= tagString8+2:
		*v = T(r.take(r.number(tag - tagString8)))
	case tag != tagNil:
		r.fail(errType)
	}
}

// ReadBytes reads a copy of a slice of bytes.
func ReadBytes[T ~[]byte](r *Reader, v *T) {
	switch tag := r.tag(); {
	case tagBytes8 <= tag && tag <= tagBytes8+2:
		*v = r.clone(r.take(r.number(tag - tagBytes8)))
	case tag != tagNil:
		r.fail(errType)
	}
}

// clone lets a packet's many short messages share a few allocations.
func (r *Reader) clone(b []byte) []byte {
	if r.slab == nil || len(b) > len(r.slab) {
		r.slab = make([]byte, max(len(b), min(len(b)+len(r.data), slabSize)))
	}
	n := copy(r.slab, b)
	b, r.slab = r.slab[:n:n], r.slab[n:]
	return b
}

// ReadReflected reads what v is to point to, for which the caller has no code of its own.
func ReadReflected[T any](r *Reader, v **T) {
	if r.Nil() {
		return
	}
	*v = new(T)
	var err error
	if coder, ok := any(*v).(Generated); ok {
		err = coder.ReadMsgpack(r.Skip())
	} else {
		err = decode(r.Skip(), *v)
	}
	if err != nil {
		r.fail(err)
	}
}
