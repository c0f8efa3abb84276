package mesh

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/peerlock/peerlock/transport"
)

// Direct returns TCP as a Transport whose streams [Mesh.Flush] can write to without
// waking another goroutine, which would cost about as much as the network does. TLS
// may go on top. The Mesh's owner must call Flush after sending.
func Direct() transport.Transport { return directTransport{} }

type directTransport struct{ transport.TCP }

func (t directTransport) Dial(ctx context.Context, addr string) (net.Conn, error) {
	return direct(t.TCP.Dial(ctx, addr))
}

func (t directTransport) Listen(addr string) (net.Listener, error) {
	l, err := t.TCP.Listen(addr)
	if err != nil {
		return nil, err
	}
	return directListener{l}, nil
}

type directListener struct{ net.Listener }

func (l directListener) Accept() (net.Conn, error) { return direct(l.Listener.Accept()) }

// A directConn is a TCP connection whose Write, once the handshake is over, never
// waits. What the socket won't take is spilled, for drain to write.
type directConn struct {
	net.Conn
	socket socket

	mu       sync.Mutex
	hurried  bool
	spill    []byte
	draining bool
}

type socket interface {
	read(b []byte) (int, error)
	// offer writes as much of b as the socket takes at once.
	offer(b []byte) (int, error)
}

// directUnder returns the directConn beneath stream, or nil.
func directUnder(stream net.Conn) *directConn {
	if secured, ok := stream.(interface{ NetConn() net.Conn }); ok {
		stream = secured.NetConn()
	}
	c, _ := stream.(*directConn)
	return c
}

func (c *directConn) hurry() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hurried = true
}

func (c *directConn) Read(b []byte) (int, error) { return c.socket.read(b) }

func (c *directConn) Write(b []byte) (n int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case !c.hurried:
		return c.Conn.Write(b)
	case len(c.spill) > 2*maxQueue: // only TLS's own replies can add up to this
		return 0, errors.New("the peer is not reading")
	case len(c.spill) == 0 && !c.draining:
		if n, err = c.socket.offer(b); err != nil {
			return n, err
		}
	}
	c.spill = append(c.spill, b[n:]...)
	return len(b), nil
}

func (c *directConn) spilled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.spill) > 0
}

// drain waits until all that was spilled is written.
func (c *directConn) drain() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for err == nil && len(c.spill) > 0 {
		spill := c.spill
		c.spill, c.draining = nil, true
		c.mu.Unlock()
		_, err = c.Conn.Write(spill)
		c.mu.Lock()
		c.draining = false
	}
	return err
}
