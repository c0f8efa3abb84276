package codec

import (
	"errors"
	"fmt"
)

// These bound the stack and the memory that decoding one input can take.
const (
	maxDepth  = 16
	maxValues = 200_000
)

var (
	errTruncated = errors.New("the data ends inside a value")
	errTrailing  = errors.New("bytes follow the value")
	errKind      = errors.New("maps, extensions and reserved types are not allowed")
	errDepth     = fmt.Errorf("values nest more than %d deep", maxDepth)
	errValues    = fmt.Errorf("more than %d values", maxValues)
)

// scan checks that data is exactly one msgpack value within the limits. The
// msgpack package can't be left to do so: its own depth limit misses nested
// extensions, and a stack overflow kills the process.
func scan(data []byte) error {
	rest, err := skip(data)
	if err == nil && len(rest) > 0 {
		return errTrailing
	}
	return err
}

// skip returns what follows the first value of data, if that value is within the limits.
func skip(data []byte) (rest []byte, err error) {
	due := append(make([]uint64, 0, 1+maxDepth), 1) // values to come: in all, then in each open array
	for total := uint64(1); len(due) > 0; {
		depth := len(due) - 1
		if due[depth] == 0 {
			due = due[:depth]
			continue
		}
		due[depth]--
		if len(data) == 0 {
			return nil, errTruncated
		}
		tag := data[0]
		data = data[1:]

		var size uint64 // elements of an array, bytes of anything else
		var width int   // bytes that hold size, when the tag doesn't
		var array bool
		switch {
		case tag <= 0x7f, tag >= 0xe0, tag == 0xc0, tag == 0xc2, tag == 0xc3: // small int, nil, bool
			continue
		case tag >= 0xa0 && tag <= 0xbf: // short string
			size = uint64(tag & 0x1f)
		case tag >= 0x90 && tag <= 0x9f: // short array
			size, array = uint64(tag&0x0f), true
		case tag >= 0xca && tag <= 0xd3: // float, uint, int
			size = 1 << (tag & 3)
		case tag >= 0xc4 && tag <= 0xc6: // bytes
			width = 1 << (tag - 0xc4)
		case tag >= 0xd9 && tag <= 0xdb: // string
			width = 1 << (tag - 0xd9)
		case tag == 0xdc, tag == 0xdd:
			width, array = 2<<(tag-0xdc), true
		default:
			return nil, errKind
		}
		if len(data) < width {
			return nil, errTruncated
		}
		for _, b := range data[:width] {
			size = size<<8 | uint64(b)
		}
		data = data[width:]
		if size > uint64(len(data)) {
			return nil, errTruncated
		}
		if !array {
			data = data[size:]
			continue
		}
		total += size
		if total > maxValues {
			return nil, errValues
		}
		if depth == maxDepth {
			return nil, errDepth
		}
		due = append(due, size)
	}
	return data, nil
}
