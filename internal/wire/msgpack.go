package wire

import (
	"encoding/binary"
	"math"
)

// The msgpack tags that a plain packet needs.
const (
	tagArray   = 0x90 // plus a length below 16
	tagString  = 0xa0 // plus a length below 32
	tagNil     = 0xc0
	tagFalse   = 0xc2
	tagTrue    = 0xc3
	tagUint8   = 0xcc // followed by those for 16, 32 and 64 bits
	tagStr8    = 0xd9 // followed by that for 16 bits
	tagArray16 = 0xdc
)

type writer []byte

func (w writer) uint(n uint64) writer {
	switch {
	case n <= math.MaxInt8:
		return append(w, byte(n))
	case n <= math.MaxUint8:
		return append(w, tagUint8, byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(w, tagUint8+1), uint16(n))
	case n <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(w, tagUint8+2), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(w, tagUint8+3), n)
}

func (w writer) bool(b bool) writer {
	if b {
		return append(w, tagTrue)
	}
	return append(w, tagFalse)
}

func (w writer) nils(n int) writer {
	for range n {
		w = append(w, tagNil)
	}
	return w
}

func (w writer) array(n int) writer {
	if n < 16 {
		return append(w, tagArray+byte(n))
	}
	return binary.BigEndian.AppendUint16(append(w, tagArray16), uint16(n))
}

func (w writer) string(s string) writer {
	switch n := len(s); {
	case n < 32:
		w = append(w, tagString+byte(n))
	case n <= math.MaxUint8:
		w = append(w, tagStr8, byte(n))
	default:
		w = binary.BigEndian.AppendUint16(append(w, tagStr8+1), uint16(n))
	}
	return append(w, s...)
}

// A reader notes the first thing that is not as expected. What it returns after
// that means nothing.
type reader struct {
	data   []byte
	failed bool
}

func (r *reader) expect(ok bool) { r.failed = r.failed || !ok }

func (r *reader) take(n int) (taken []byte) {
	if r.expect(n <= len(r.data)); !r.failed {
		taken, r.data = r.data[:n], r.data[n:]
	}
	return taken
}

func (r *reader) number(bytes int) (n uint64) {
	for _, b := range r.take(bytes) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (r *reader) uint() uint64 {
	tag := r.number(1)
	if tag >= tagUint8 && tag <= tagUint8+3 {
		return r.number(1 << (tag - tagUint8))
	}
	r.expect(tag <= math.MaxInt8)
	return tag
}

func (r *reader) int() int64 {
	n := r.uint()
	r.expect(n <= math.MaxInt64)
	return int64(n)
}

func (r *reader) byte() byte {
	n := r.uint()
	r.expect(n <= math.MaxUint8)
	return byte(n)
}

func (r *reader) bool() bool {
	tag := r.number(1)
	r.expect(tag == tagFalse || tag == tagTrue)
	return tag == tagTrue
}

func (r *reader) nils(n int) {
	for _, b := range r.take(n) {
		r.expect(b == tagNil)
	}
}

func (r *reader) array(fields int) { r.expect(r.length() == fields) }

func (r *reader) length() int {
	tag := r.number(1)
	if tag == tagArray16 {
		return int(r.number(2))
	}
	r.expect(tag&^15 == tagArray)
	return int(tag & 15)
}

func (r *reader) string() string {
	tag := r.number(1)
	if tag == tagStr8 || tag == tagStr8+1 {
		return string(r.take(int(r.number(1 << (tag - tagStr8)))))
	}
	r.expect(tag&^31 == tagString)
	return string(r.take(int(tag & 31)))
}
