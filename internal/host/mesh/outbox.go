package mesh

import (
	"io"
	"sync"
	"time"
)

// maxQueue is the most bytes that wait behind a connection's current write.
const maxQueue = 8 << 20

// An outbox is one connection's queue of frames. Two buffers take turns: one
// fills while the other is written.
type outbox struct {
	stream   io.Writer
	sent     *traffic
	interval time.Duration // between ticks

	mu      sync.Mutex
	changed sync.Cond
	queue   []byte
	spare   []byte // nil while it is being written
	frames  uint64 // in queue
	peak    int    // the longest queue since the last tick, keep-alives aside
	closed  bool
	timer   *time.Timer
}

// newOutbox returns an outbox for a peer that gives up on a silent connection
// after timeout. Silence lasts at most two ticks, which is half of that.
func newOutbox(stream io.Writer, sent *traffic, timeout time.Duration) *outbox {
	o := &outbox{stream: stream, sent: sent, interval: timeout / 4}
	o.changed.L = &o.mu
	return o
}

// send queues a copy of frame, or drops it if the queue is full or closed.
func (o *outbox) send(frame []byte) {
	if len(frame) == 0 || len(frame) > MaxFrame {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closed && len(o.queue)+headerSize+len(frame) <= maxQueue {
		o.push(frame)
		o.peak = max(o.peak, len(o.queue))
	}
}

func (o *outbox) push(frame []byte) {
	o.queue = appendFrame(o.queue, frame)
	o.frames++
	o.changed.Signal()
}

// tick frees unneeded memory, and sends a keep-alive if nothing else was sent.
func (o *outbox) tick() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return
	}
	if oversized(o.spare, o.peak) {
		o.spare = nil
	}
	if len(o.queue) == 0 {
		if oversized(o.queue, o.peak) {
			o.queue = nil
		}
		if o.peak == 0 {
			o.push(nil)
		}
	}
	o.peak = 0
	o.timer.Reset(o.interval)
}

// writeLoop writes until the outbox is closed and empty. After a failed write it
// discards frames but goes on waiting for close, because its caller closes the stream
// and the peer's last frames may still be unread.
func (o *outbox) writeLoop() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.timer = time.AfterFunc(o.interval, o.tick)
	defer o.timer.Stop()
	var err error
	for !o.closed || len(o.queue) > 0 {
		if len(o.queue) == 0 {
			o.changed.Wait()
			continue
		}
		batch, frames := o.queue, o.frames
		o.queue, o.spare, o.frames = o.spare, nil, 0
		o.mu.Unlock()
		if err == nil {
			o.sent.frames.Add(frames)
			o.sent.bytes.Add(uint64(len(batch)))
			_, err = o.stream.Write(batch)
		}
		o.mu.Lock()
		o.spare = batch[:0]
	}
}

// close refuses further frames. Those already queued are still written.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.changed.Signal()
}
