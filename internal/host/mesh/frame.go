package mesh

import (
	"encoding/binary"
	"fmt"
	"io"
)

// MaxFrame is the most bytes in a frame. A peer that announces more is cut off.
const MaxFrame = 4 << 20

const (
	headerSize = 4        // a frame's length, big-endian; zero is a keep-alive
	minBuffer  = 512      // what an idle connection keeps for each buffer
	maxRead    = 64 << 10 // bounds the frames in one batch
)

var errFrameSize = fmt.Errorf("a frame is over %d bytes", MaxFrame)

func appendFrame(buf, frame []byte) []byte {
	buf = binary.BigEndian.AppendUint32(buf, uint32(len(frame)))
	return append(buf, frame...)
}

// oversized reports whether a buffer is far larger than its recent peak use.
func oversized(buf []byte, peak int) bool {
	return cap(buf) > max(minBuffer, 4*peak)
}

// A frameReader splits a stream into frames. Its buffer grows only when bytes
// have filled it, so a false length in a header costs no memory. The zero value is ready.
type frameReader struct {
	buf        []byte
	start, end int      // buf[start:end] is the beginning of a frame
	peak       int      // the highest end since shrink
	frames     [][]byte // scratch
}

// next reads once, and returns the frames that are now whole, without
// keep-alives. They are valid until the next call, and may come with an error.
func (r *frameReader) next(src io.Reader) ([][]byte, error) {
	if r.end == len(r.buf) && len(r.buf) < headerSize+MaxFrame && (r.start == 0 || len(r.buf) < maxRead) {
		r.moveTo(make([]byte, min(max(minBuffer, 2*len(r.buf)), headerSize+MaxFrame)))
	} else if r.start > 0 {
		r.moveTo(r.buf)
	}
	n, err := src.Read(r.buf[r.end:min(len(r.buf), r.end+maxRead)])
	r.end += n
	r.frames = r.frames[:0]
	r.peak = max(r.peak, r.end)

	for r.end-r.start >= headerSize {
		size := binary.BigEndian.Uint32(r.buf[r.start:])
		if size > MaxFrame {
			return r.frames, errFrameSize
		}
		from := r.start + headerSize
		to := from + int(size)
		if to > r.end {
			break
		}
		if size > 0 {
			r.frames = append(r.frames, r.buf[from:to:to])
		}
		r.start = to
	}
	return r.frames, err
}

// shrink gives back memory that has not been needed since the last call.
func (r *frameReader) shrink() {
	if oversized(r.buf, r.peak) {
		r.moveTo(make([]byte, max(minBuffer, 2*r.peak)))
	}
	r.peak, r.frames = r.end-r.start, nil
}

func (r *frameReader) moveTo(buf []byte) {
	r.end = copy(buf, r.buf[r.start:r.end])
	r.buf, r.start = buf, 0
}
