package mesh

import (
	"context"
	"math/rand/v2"
	"net"
	"slices"
	"time"
)

const (
	// maxBackoff is the longest time between two dials of an address, whatever the
	// Timeout. A member that is about to found a cluster listens for only a second, and
	// the members of an existing one must reach it by then.
	maxBackoff = 400 * time.Millisecond

	// slowDial is how long a dial may take at most. It leaves room for a look-up that
	// waits for silent name servers, 5 s each, and for a name's dead addresses, among
	// which net.Dialer divides the time.
	slowDial = 30 * time.Second
)

// Keep sets the addresses to stay connected to. The connection to an address
// that is no longer among them is flushed and closed.
func (m *Mesh) Keep(addrs []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() != nil {
		return
	}
	for addr, d := range m.dialers {
		if !slices.Contains(addrs, addr) {
			d.cancel()
			delete(m.dialers, addr)
		}
	}
	for _, addr := range addrs {
		if m.dialers[addr] != nil {
			continue
		}
		d := &dialer{mesh: m, addr: addr, wake: make(chan struct{}, 1)}
		d.ctx, d.cancel = context.WithCancel(m.ctx)
		m.dialers[addr] = d
		if m.started {
			m.workers.Go(d.maintain)
		}
	}
}

// Hurry cuts short the waits before the next dials, for when an address may work again.
func (m *Mesh) Hurry() {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, d := range m.dialers {
		d.hurry()
	}
}

// A dialer keeps one address connected.
type dialer struct {
	mesh    *Mesh
	addr    string
	ctx     context.Context // ends when the address is no longer kept
	cancel  context.CancelFunc
	wake    chan struct{}
	conn    *conn     // nil between connections; guarded by the Mesh's lock
	detours []*detour // oldest first; guarded likewise
}

// maintain connects, serves the connection and connects again, until d.ctx ends.
func (d *dialer) maintain() {
	m := d.mesh
	retry := m.newBackoff()
	for d.ctx.Err() == nil {
		began := time.Now()
		var c *conn
		stream, err := d.dial()
		if err == nil {
			c, err = m.handshake(d.ctx, stream, d)
		}
		if err == nil {
			m.serve(d.ctx, c)
		} else {
			d.report(err)
		}
		if time.Since(began) >= retry.limit { // only quick failures need spacing out
			retry.reset()
		}
		retry.wait(d.ctx, d.wake)
	}
}

func (d *dialer) report(err error) {
	if d.ctx.Err() == nil {
		d.mesh.cfg.Handler.Trouble(d.addr, err)
	}
}

// dial opens one stream. No single timeout would do: a short one never lets a slow dial
// finish, and a long one waits on a lost dial when the peer is already back. So the
// first attempt gets slowDial, and while it lasts a shorter one starts every maxBackoff.
// The first stream wins. The others are closed before any hello, so no peer sends on them.
func (d *dialer) dial() (net.Conn, error) {
	type result struct {
		stream net.Conn
		err    error
	}
	m := d.mesh
	ctx, cancel := context.WithCancel(d.ctx)
	defer cancel()
	attempt := func(timeout time.Duration, results chan<- result) {
		m.workers.Go(func() {
			bounded, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			stream, err := m.cfg.Transport.Dial(bounded, d.addr)
			select {
			case results <- result{stream, err}:
			case <-ctx.Done():
				if err == nil {
					_ = stream.Close()
				}
			}
		})
	}
	first, later := make(chan result), make(chan result)
	attempt(max(slowDial, m.setupTime()), first)
	ticker := time.NewTicker(maxBackoff)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			attempt(m.setupTime(), later)
		case r := <-first:
			return r.stream, r.err
		case r := <-later:
			if r.err == nil {
				return r.stream, nil
			}
			d.report(r.err)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// hurry cuts short the wait before the next dial, unless there is a connection.
// The caller holds the Mesh's lock.
func (d *dialer) hurry() {
	if d.conn == nil {
		select {
		case d.wake <- struct{}{}:
		default:
		}
	}
}

// A backoff spaces attempts, from 10 ms doubling up to limit.
type backoff struct{ last, limit time.Duration }

func (m *Mesh) newBackoff() backoff { return backoff{limit: min(m.cfg.Timeout/4, maxBackoff)} }

func (b *backoff) reset() { b.last = 0 }

// wait sleeps for half to all of the next delay, so that nodes fall out of step.
func (b *backoff) wait(ctx context.Context, wake <-chan struct{}) {
	b.last = min(max(2*b.last, 10*time.Millisecond), b.limit)
	select {
	case <-time.After(b.last - rand.N(b.last/2)):
	case <-wake:
	case <-ctx.Done():
	}
}
