package mesh

import (
	"context"
	"net"
	"net/netip"
	"time"
)

// flushTime is how long queued frames may take to leave a closing connection.
const flushTime = 100 * time.Millisecond

// A conn is a stream whose handshake is done.
type conn struct {
	stream      net.Conn
	ip          netip.Addr
	incarnation uint64
	serial      uint64  // the same at both ends, and higher for a newer connection
	dialer      *dialer // nil if the connection was accepted
	out         *outbox
}

// serve uses c until it fails or ctx ends, and closes it.
func (m *Mesh) serve(ctx context.Context, c *conn) {
	m.workers.Go(func() {
		c.out.writeLoop()
		_ = c.stream.Close()
	})
	stop := context.AfterFunc(ctx, func() {
		_ = c.stream.SetWriteDeadline(time.Now().Add(flushTime))
		c.out.close()
	})
	defer stop()

	m.attach(c)
	m.read(c)
	_ = c.stream.Close()
	c.out.close()
	m.detach(c)
}

// read hands c's frames to the Handler until c fails or falls silent.
func (m *Mesh) read(c *conn) {
	// Setting a deadline for each read is costly. It is renewed only after slack has
	// passed, and is longer by that much, so silence still gets the whole Timeout.
	slack := m.cfg.Timeout / 8
	var in frameReader
	var moved time.Time
	for {
		if time.Since(moved) >= slack {
			moved = time.Now()
			if c.stream.SetReadDeadline(moved.Add(m.cfg.Timeout+slack)) != nil {
				return
			}
			in.shrink()
		}
		frames, err := in.next(c.stream)
		if len(frames) > 0 {
			m.cfg.Handler.Frames(c.incarnation, frames)
		}
		if err != nil {
			return
		}
	}
}
