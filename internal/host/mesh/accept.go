package mesh

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	maxConnections = 16384 // accepted, whether or not their handshake is done
	maxHandshakes  = 1024
	refusalGap     = 10 * time.Second // between two refusals of one kind told to the Handler
)

func (m *Mesh) accept() {
	failed := func(err error) { m.tell(&m.limiter.lastTold, err) }
	m.limiter.accept(m.ctx, m.listener.Accept, m.newBackoff(), m.admit, failed)
}

// admit starts serving an accepted stream, if the limits allow.
func (m *Mesh) admit(stream net.Conn) {
	if !m.limiter.begin(&stream) {
		_ = stream.Close()
		err := fmt.Errorf("refused %s: a node accepts at most %d connections", stream.RemoteAddr(), maxConnections)
		m.tell(&m.limiter.lastTold, err)
		return
	}
	m.workers.Go(func() {
		c, err := m.handshake(m.ctx, stream, nil)
		hasSlot := m.limiter.finish(&stream)
		if hasSlot {
			defer m.limiter.slots.Release(1)
		}
		if err == nil && hasSlot {
			m.serve(m.ctx, c)
		} else if misconfigured(err) {
			m.tell(&m.lastRefusal, err)
		}
	})
}

// misconfigured reports whether a handshake failed with a peerlock node whose version
// or security settings differ. Port scans and health probes are not worth a log line.
func misconfigured(err error) bool {
	if plain := (tls.RecordHeaderError{}); errors.As(err, &plain) {
		return strings.HasPrefix(magic, string(plain.RecordHeader[:]))
	}
	return errors.Is(err, ErrVersion) || errors.Is(err, ErrAuth)
}

// tell passes err to the Handler, unless another of its kind was told recently.
func (m *Mesh) tell(told *atomic.Pointer[time.Time], err error) {
	last, now := told.Load(), time.Now()
	if (last == nil || now.Sub(*last) >= refusalGap) && told.CompareAndSwap(last, &now) {
		m.cfg.Handler.Trouble("", err)
	}
}

// A limiter bounds the accepted connections, and those among them that are still in
// their handshake. At either bound it closes the oldest handshake, so that callers who
// connect and say nothing lock nobody out.
type limiter struct {
	slots    *semaphore.Weighted       // one for each accepted connection
	lastTold atomic.Pointer[time.Time] // when the Handler last heard of a lack of room

	mu      sync.Mutex
	pending []*net.Conn // oldest first; pointers, as a net.Conn needn't be comparable
}

// accept gives admit each stream from next, until ctx has ended and next has failed. After
// any other failure it makes room, tells failed, and backs off.
func (l *limiter) accept(
	ctx context.Context, next func() (net.Conn, error), retry backoff, admit func(net.Conn), failed func(error),
) {
	for {
		stream, err := next()
		switch {
		case err == nil:
			retry.reset()
			admit(stream)
		case ctx.Err() != nil:
			return
		default:
			l.evict() // the likely cause is a lack of file descriptors
			failed(fmt.Errorf("cannot accept connections: %w", err))
			retry.wait(ctx, nil)
		}
	}
}

// begin takes a slot for a stream's handshake, and reports whether there was one.
func (l *limiter) begin(stream *net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.pending) >= maxHandshakes || !l.slots.TryAcquire(1) {
		if !l.evictLocked() {
			return false
		}
	}
	l.pending = append(l.pending, stream)
	return true
}

// finish ends a stream's handshake, and reports whether the stream still has its
// slot, which the caller must then release.
func (l *limiter) finish(stream *net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.pending, stream)
	if i >= 0 {
		l.pending = slices.Delete(l.pending, i, i+1)
	}
	return i >= 0
}

// evict closes the oldest handshake, if there is one, and frees its slot.
func (l *limiter) evict() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.evictLocked()
}

func (l *limiter) evictLocked() bool {
	if len(l.pending) == 0 {
		return false
	}
	_ = (*l.pending[0]).Close()
	l.pending = slices.Delete(l.pending, 0, 1)
	l.slots.Release(1)
	return true
}
