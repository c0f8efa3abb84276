package mesh

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"testing"
	"time"
)

// A trickle gives at most step bytes to each Read.
type trickle struct {
	src  io.Reader
	step int64
}

func (t trickle) Read(b []byte) (int, error) { return io.LimitReader(t.src, t.step).Read(b) }

// split is the plain way to do a frameReader's job.
func split(data []byte) (frames [][]byte) {
	for len(data) >= headerSize {
		size := int64(binary.BigEndian.Uint32(data))
		data = data[headerSize:]
		if size > min(MaxFrame, int64(len(data))) {
			break
		}
		if size > 0 {
			frames = append(frames, data[:size])
		}
		data = data[size:]
	}
	return frames
}

func FuzzFrameReader(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x01a\x00\x00\x00\x00\x00\x00\x00\x02bc"), uint16(0), uint8(0))
	f.Add([]byte("\x00\x40\x00\x00 a promise of more"), uint16(9), uint8(1))
	f.Add([]byte("\xff\xff\xff\xff"), uint16(9), uint8(1))
	f.Add(bytes.Repeat(appendFrame(appendFrame(nil, make([]byte, 3000)), []byte("x")), 3), uint16(700), uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, step uint16, shrinkEvery uint8) {
		src := trickle{bytes.NewReader(data), int64(step) + 1}
		var r frameReader
		var got [][]byte
		for i := 0; ; i++ {
			frames, err := r.next(src)
			for _, frame := range frames {
				got = append(got, bytes.Clone(frame))
			}
			equal(t, "buffer in proportion to the input", len(r.buf) <= max(minBuffer, 2*len(data)), true)
			if err != nil {
				break
			}
			if i%(int(shrinkEvery)+1) == 0 {
				r.shrink()
			}
		}
		equal(t, "same frames as split", slices.EqualFunc(got, split(data), bytes.Equal), true)
	})
}

func TestReadBufferShrinks(t *testing.T) {
	var r frameReader
	src := bytes.NewReader(appendFrame(nil, make([]byte, MaxFrame)))
	for src.Len() > 0 {
		must(r.next(src))
	}
	r.shrink()
	equal(t, "buffer just after use", len(r.buf), headerSize+MaxFrame)
	r.shrink()
	equal(t, "buffer once idle", len(r.buf), minBuffer)
}

func TestHelloIsPinned(t *testing.T) {
	const want = "peerlock\x00\x03\x01\x18a" + "\x00\x00\x00\x00\x00\x00\x00\x02" +
		"\x00\x00\x00\x00\x3b\x9a\xca\x00" + "\x00\x00\x00\x00\x00\x00\x00\x03"
	equal(t, "hello", string(hello{id: "a", incarnation: 2, timeout: time.Second, serial: 3}.encode()), want)
}

func FuzzHello(f *testing.F) {
	f.Add(hello{id: "a", incarnation: 1, timeout: -1}.encode())
	f.Add(hello{timeout: 1 << 62}.encode())
	f.Add([]byte("peerlock\x00\x03\x00\x00"))
	f.Add([]byte("peerlock\x00\x03\x01\x00\n"))
	f.Add([]byte("\x16\x03\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := readHello(bytes.NewReader(data))
		if err != nil {
			equal(t, "control characters in the error", bytes.ContainsAny([]byte(err.Error()), "\x00\n\r\x1b"), false)
			return
		}
		equal(t, "sane", len(h.id) <= maxID && h.timeout > 0 && h.timeout <= time.Minute, true)
		equal(t, "round trip", must(readHello(bytes.NewReader(h.encode()))), h)
	})
}
