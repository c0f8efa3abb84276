package mesh

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	maxConnections = 16384 // accepted, whether or not their handshake is done
	maxHandshakes  = 1024
	refusalGap     = 10 * time.Second // between two refusals told to the Handler
)

func (m *Mesh) accept() {
	retry := backoff{limit: m.cfg.Timeout / 4}
	for {
		stream, err := m.listener.Accept()
		switch {
		case err == nil:
			retry.reset()
			m.admit(stream)
		case m.ctx.Err() != nil:
			return
		default:
			m.door.makeRoom() // the likely cause is a lack of file descriptors
			m.tellRefusal(fmt.Errorf("cannot accept connections: %w", err))
			retry.wait(m.ctx, nil)
		}
	}
}

func (m *Mesh) admit(stream net.Conn) {
	v := &visitor{stream}
	if !m.door.enter(v) {
		_ = stream.Close()
		m.tellRefusal(fmt.Errorf("refused %s: a node accepts at most %d connections", stream.RemoteAddr(), m.door.maxOpen))
		return
	}
	m.workers.Go(func() {
		c, err := m.handshake(m.ctx, stream, nil)
		stillIn := m.door.settle(v)
		if stillIn {
			defer m.door.leave()
		}
		if err == nil && stillIn {
			m.serve(m.ctx, c)
		} else if misconfigured(err) {
			m.tellRefusal(err)
		}
	})
}

// misconfigured tells a node that someone should fix from a port scan or a
// health probe, which is not worth a line in the log.
func misconfigured(err error) bool {
	if plain := (tls.RecordHeaderError{}); errors.As(err, &plain) {
		return strings.HasPrefix(magic, string(plain.RecordHeader[:]))
	}
	return errors.Is(err, ErrVersion) || errors.Is(err, ErrAuth)
}

func (m *Mesh) tellRefusal(err error) {
	if m.door.mayComplain() {
		m.cfg.Handler.Trouble("", err)
	}
}

// A door limits accepted connections. When it is full, the visitor that has
// been longest over its handshake goes, so idle strangers lock nobody out.
type door struct {
	maxOpen, maxWaiting int

	mu         sync.Mutex
	open       int        // includes waiting
	waiting    []*visitor // in handshake, oldest first
	complained time.Time
}

// A visitor gives a stream an identity, as a net.Conn needn't be comparable.
type visitor struct{ stream net.Conn }

// enter reports whether v may start its handshake.
func (d *door) enter(v *visitor) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open >= d.maxOpen || len(d.waiting) >= d.maxWaiting {
		d.evict()
	}
	if d.open >= d.maxOpen {
		return false
	}
	d.open++
	d.waiting = append(d.waiting, v)
	return true
}

// makeRoom frees a file descriptor, if a visitor in handshake has one.
func (d *door) makeRoom() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.evict()
}

func (d *door) evict() {
	if len(d.waiting) > 0 {
		_ = d.waiting[0].stream.Close()
		d.waiting = slices.Delete(d.waiting, 0, 1)
		d.open--
	}
}

// settle ends v's handshake. Unless v was evicted, it returns true, and leave
// must follow.
func (d *door) settle(v *visitor) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.Index(d.waiting, v)
	if i >= 0 {
		d.waiting = slices.Delete(d.waiting, i, i+1)
	}
	return i >= 0
}

func (d *door) leave() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.open--
}

func (d *door) mayComplain() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	due := time.Since(d.complained) >= refusalGap
	if due {
		d.complained = time.Now()
	}
	return due
}
