package mesh

import (
	"io"
	"net"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/host/nowait"
)

const (
	maxQueue = 8 << 20  // the most bytes that wait behind a connection's current write
	maxFlush = 64 << 10 // the most that a sender encrypts and writes itself
)

// An outbox is one connection's queue of frames. Two buffers take turns: one
// fills while the other is written.
type outbox struct {
	stream   io.Writer
	socket   *nowait.Socket // beneath the stream, or nil if a write to that may wait
	sent     *traffic
	interval time.Duration // between ticks

	mu      sync.Mutex
	changed sync.Cond
	queue   []byte
	spare   []byte // nil while it is being written
	frames  uint64 // in queue
	peak    int    // the longest queue since the last tick, keep-alives aside
	writing bool   // somebody has taken a batch, and nobody else may until that is written
	behind  bool   // the socket has bytes left for the writer to drain
	failed  bool   // a write has, so frames are discarded
	closed  bool
	timer   *time.Timer
}

// newOutbox returns an outbox for a peer that gives up on a silent connection
// after timeout. Silence lasts at most two ticks, which is half of that.
func newOutbox(stream net.Conn, sent *traffic, timeout time.Duration) *outbox {
	o := &outbox{sent: sent, interval: timeout / 4}
	o.stream, o.socket = nowait.Start(stream)
	o.changed.L = &o.mu
	return o
}

// send queues a copy of frame, or drops it if the queue is full or closed. It wakes the writer,
// unless there is a batch that will see to the frame.
func (o *outbox) send(frame []byte, batch *Batch) {
	if len(frame) == 0 || len(frame) > MaxFrame {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed || len(o.queue)+headerSize+len(frame) > maxQueue {
		return
	}
	o.push(frame)
	o.peak = max(o.peak, len(o.queue))
	batched := o.socket != nil && batch.add(o)
	if !batched {
		o.changed.Signal()
	}
}

func (o *outbox) push(frame []byte) {
	o.queue = appendFrame(o.queue, frame)
	o.frames++
}

// flush writes the queue on the calling goroutine if that is quick, and leaves all else to the writer.
func (o *outbox) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.writing && !o.behind && len(o.queue) > 0 && len(o.queue) <= maxFlush {
		o.write(false)
	}
	if o.hasWork() || o.closed {
		o.changed.Signal()
	}
}

func (o *outbox) hasWork() bool { return len(o.queue) > 0 || o.behind }

// write writes the queue, and with drain also waits for room in the socket. The caller holds
// mu, which is released meanwhile.
func (o *outbox) write(drain bool) {
	batch, frames, failed := o.queue, o.frames, o.failed
	o.queue, o.spare, o.frames, o.writing = o.spare, nil, 0, true
	o.mu.Unlock()
	if !failed && len(batch) > 0 {
		o.sent.frames.Add(frames)
		o.sent.bytes.Add(uint64(len(batch)))
		_, err := o.stream.Write(batch)
		failed = err != nil
	}
	if !failed && drain && o.socket != nil {
		failed = o.socket.Drain() != nil
	}
	behind := !failed && o.socket != nil && o.socket.Behind()
	o.mu.Lock()
	o.spare, o.writing, o.behind, o.failed = batch[:0], false, behind, failed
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
			o.changed.Signal()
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
	for {
		switch {
		case o.writing: // a sender is, who signals afterwards if there is more to do
			o.changed.Wait()
		case o.hasWork():
			o.write(true)
		case o.closed:
			return
		default:
			o.changed.Wait()
		}
	}
}

// close refuses further frames. Those already queued are still written.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.changed.Signal()
}
