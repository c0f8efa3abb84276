package mesh

import (
	"io"
	"net"
	"sync"
	"time"
)

// maxQueue is the most bytes that wait behind a connection's current write.
const maxQueue = 8 << 20

// An outbox is one connection's queue of frames. Two buffers take turns: one
// fills while the other is written.
type outbox struct {
	stream   io.Writer
	direct   *directConn // beneath stream, if flush can write
	sent     *traffic
	interval time.Duration // between ticks

	mu      sync.Mutex
	changed sync.Cond
	queue   []byte
	spare   []byte // nil while it is being written
	frames  uint64 // in queue
	peak    int    // the longest queue since the last tick, keep-alives aside
	closed  bool
	writing bool
	backlog bool // pump has work that flush could not do
	listed  bool // for the next Flush
	err     error
	timer   *time.Timer
}

// newOutbox returns an outbox for a peer that gives up on a silent connection
// after timeout. Silence lasts at most two ticks, which is half of that.
func newOutbox(stream net.Conn, sent *traffic, timeout time.Duration) *outbox {
	o := &outbox{stream: stream, direct: directUnder(stream), sent: sent, interval: timeout / 4}
	o.changed.L = &o.mu
	if o.direct != nil {
		o.direct.hurry()
	}
	return o
}

// send queues a frame, and reports whether the outbox now needs a flush.
func (o *outbox) send(frame []byte) (list bool) {
	if len(frame) == 0 || len(frame) > MaxFrame {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed || len(o.queue)+headerSize+len(frame) > maxQueue {
		return false
	}
	o.push(frame)
	o.peak = max(o.peak, len(o.queue))
	if o.direct == nil {
		o.wakePump()
		return false
	}
	list, o.listed = !o.listed, true
	return list
}

func (o *outbox) push(frame []byte) {
	o.queue = appendFrame(o.queue, frame)
	o.frames++
}

func (o *outbox) wakePump() {
	o.backlog = true
	o.changed.Signal()
}

// flush writes the queue on the calling goroutine, and never waits. Pump gets what
// the socket won't take, and what is queued meanwhile.
func (o *outbox) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.listed = false; o.writing || o.backlog {
		o.wakePump()
		return
	}
	if o.write(false); o.backlog || o.closed || o.direct.spilled() {
		o.wakePump()
	}
}

// write sends the queue, with the lock released meanwhile.
func (o *outbox) write(drain bool) {
	batch, frames, err := o.queue, o.frames, o.err
	o.queue, o.spare, o.frames, o.writing = o.spare, nil, 0, true
	o.mu.Unlock()
	if err == nil && len(batch) > 0 {
		o.sent.frames.Add(frames)
		o.sent.bytes.Add(uint64(len(batch)))
		_, err = o.stream.Write(batch)
	}
	if err == nil && drain {
		err = o.direct.drain()
	}
	o.mu.Lock()
	o.spare, o.err, o.writing = batch[:0], err, false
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
			o.wakePump()
		}
	}
	o.peak = 0
	o.timer.Reset(o.interval)
}

// pump writes until the outbox is closed and empty. After a failed write it
// discards the rest but still waits for close: returning would get the stream
// closed while the peer's last frames may be unread.
func (o *outbox) pump() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.timer = time.AfterFunc(o.interval, o.tick)
	defer o.timer.Stop()
	for last := false; !last; {
		for o.writing || !o.backlog && !o.closed {
			o.changed.Wait()
		}
		last, o.backlog = o.closed, false
		o.write(o.direct != nil)
	}
}

// close refuses further frames. Those already queued are still written.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.changed.Signal()
}
