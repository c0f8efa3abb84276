package mesh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"
)

// setupTime bounds a handshake, and a dial made while another is under way. They take
// several round trips and some computing, so a short Timeout must not make them impossible.
func (m *Mesh) setupTime() time.Duration { return max(m.cfg.Timeout, m.cfg.MinSetup) }

// handshake exchanges hellos on stream, and closes it on failure. The dialer,
// nil for an accepted stream, speaks first.
func (m *Mesh) handshake(ctx context.Context, stream net.Conn, d *dialer) (*conn, error) {
	stop := context.AfterFunc(ctx, func() { _ = stream.Close() })
	defer stop()
	own := hello{id: m.cfg.ID, incarnation: m.cfg.Incarnation, timeout: m.cfg.Timeout, serial: m.serial.Add(1)}
	exchange := answer
	if d != nil {
		exchange = greet
	}
	var theirs hello
	err := stream.SetDeadline(time.Now().Add(m.setupTime()))
	if err == nil {
		theirs, err = exchange(stream, own)
	}
	if err == nil {
		err = stream.SetDeadline(time.Time{})
	}
	if err != nil {
		_ = stream.Close()
		return nil, fmt.Errorf("handshake with %s: %w", stream.RemoteAddr(), err)
	}

	// Two nodes may have several connections. Both rank them by the serials from the
	// node with the lower incarnation, so both send on the same one, and a new
	// connection displaces one that has died unnoticed.
	c := &conn{
		stream: stream, ip: remoteIP(stream), incarnation: theirs.incarnation, serial: own.serial, dialer: d,
		out: newOutbox(stream, &m.sent, theirs.timeout),
	}
	if theirs.incarnation < own.incarnation {
		c.serial = theirs.serial
	}
	return c, nil
}

// greet is the dialling side of a handshake. It reads even if its write failed, since
// the reply may say why.
func greet(stream net.Conn, own hello) (hello, error) {
	_, writeErr := stream.Write(own.encode())
	theirs, err := readHello(stream)
	return theirs, cmp.Or(err, writeErr)
}

// answer is the accepting side of a handshake. It also replies to a node that it
// refuses, so that this node can name the cause.
func answer(stream net.Conn, own hello) (hello, error) {
	theirs, err := readHello(stream)
	if err == nil || errors.Is(err, ErrVersion) || errors.Is(err, errPeerTLS) {
		_, writeErr := stream.Write(own.encode())
		err = cmp.Or(err, writeErr)
	}
	return theirs, err
}
