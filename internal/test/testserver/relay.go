package testserver

import (
	"context"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A Fault is what a [Relay] does to the bytes that it carries. The zero value does nothing.
type Fault struct {
	Delay        time.Duration // each read waits for up to this long
	Silent       bool          // bytes wait until the fault ends, and then arrive late
	Refusing     bool          // connections are closed
	LosesAnswers bool          // requests arrive, and a third of the answers close the connection instead
}

// A Relay is a way to a server, which a test can break. It is safe for concurrent use.
type Relay struct {
	// Addr is the address to use in place of the server's.
	Addr string

	ctx   context.Context // ends with the test
	fault atomic.Pointer[Fault]

	mu     sync.Mutex
	server string
	open   map[*relayed]bool
}

// A relayed is one connection through a relay.
type relayed struct {
	client net.Conn
	muted  atomic.Bool
}

// NewRelay relays from a free loopback port to the server, until the test ends.
func NewRelay(t testing.TB, server string) *Relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return RelayFrom(t, listener, server)
}

// RelayFrom is like [NewRelay], for a listener that may be in another network namespace.
func RelayFrom(t testing.TB, listener net.Listener, server string) *Relay {
	ctx, cancel := context.WithCancel(context.Background())
	r := &Relay{Addr: listener.Addr().String(), ctx: ctx, server: server, open: map[*relayed]bool{}}
	r.Set(Fault{})
	t.Cleanup(func() {
		cancel()
		listener.Close()
		r.Reset()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(&relayed{client: client})
		}
	}()
	return r
}

// Set replaces the fault.
func (r *Relay) Set(f Fault) { r.fault.Store(&f) }

// Redirect sends new connections to another server, as a change in DNS would.
func (r *Relay) Redirect(server string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.server = server
}

// Mute makes the open connections silent for good, as when a NAT forgets them. New ones work.
func (r *Relay) Mute() { r.each(func(c *relayed) { c.muted.Store(true) }) }

// Reset closes the open connections.
func (r *Relay) Reset() { r.each(func(c *relayed) { c.client.Close() }) }

// Open returns the number of connections that are open.
func (r *Relay) Open() (n int) {
	r.each(func(*relayed) { n++ })
	return n
}

func (r *Relay) each(f func(*relayed)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for c := range r.open {
		f(c)
	}
}

func (r *Relay) serve(c *relayed) {
	r.mu.Lock()
	r.open[c] = true
	addr := r.server
	r.mu.Unlock()
	defer func() {
		c.client.Close()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.open, c)
	}()

	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		r.copy(c, c.client, server)
		if !c.muted.Load() {
			c.client.Close()
		}
	}()
	r.copy(c, server, c.client)
}

func (r *Relay) copy(c *relayed, to, from net.Conn) {
	for buf := make([]byte, 32<<10); ; {
		n, err := from.Read(buf)
		fault := r.awaitSound()
		if fault.Delay > 0 {
			time.Sleep(rand.N(fault.Delay))
		}
		answerIsLost := to == c.client && fault.LosesAnswers && rand.N(3) == 0
		if err != nil || fault.Refusing || answerIsLost {
			return
		}
		if c.muted.Load() {
			continue
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}

// awaitSound waits out a silence, and returns the fault that follows it.
func (r *Relay) awaitSound() Fault {
	for r.fault.Load().Silent {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-r.ctx.Done():
			return Fault{Refusing: true}
		}
	}
	return *r.fault.Load()
}
