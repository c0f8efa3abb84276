package hostile

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/transport"
)

// patience bounds every wait on a real node. Only a failing test reaches it.
const patience = time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// A port is the TCP that nodes use, with its listener open already, so that its
// address is known before the node starts.
type port struct {
	transport.Transport
	listener net.Listener
}

func newPort(t *testing.T) port {
	l, err := transport.TCP{}.Listen("127.0.0.1:0")
	must(t, err)
	return port{transport.TCP{}, l}
}

func (p port) Listen(string) (net.Listener, error) { return p.listener, nil }
func (p port) addr() string                        { return p.listener.Addr().String() }

// A rawConn is a connection that a test speaks on by hand.
type rawConn struct {
	net.Conn
	t           *testing.T
	incarnation uint64
}

func dial(t *testing.T, tr transport.Transport, addr string) rawConn {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	conn, err := tr.Dial(ctx, addr)
	must(t, err)
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	t.Cleanup(func() { conn.Close() })
	return rawConn{Conn: conn, t: t}
}

// handshakes numbers the hellos. Of two connections to an incarnation, a node answers on the
// one with the higher number.
var handshakes atomic.Uint64

func hello(incarnation uint64) []byte {
	b := []byte("peerlock\x00\x03\x00\x18")
	for _, field := range []uint64{incarnation, uint64(time.Minute), handshakes.Add(1)} {
		b = binary.BigEndian.AppendUint64(b, field)
	}
	return b
}

// greet dials a node whose ID is one byte long, and completes the handshake.
func greet(t *testing.T, tr transport.Transport, addr string, incarnation uint64) rawConn {
	w := dial(t, tr, addr)
	w.incarnation = incarnation
	_, err := w.Write(hello(incarnation))
	must(t, err)
	_, err = io.ReadFull(w, make([]byte, len(hello(incarnation))+1))
	must(t, err)
	return w
}

func header(size int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(size)) }

func (w rawConn) send(frame []byte) {
	_, err := w.Write(append(header(len(frame)), frame...))
	must(w.t, err)
}

// ping returns the answer to a ping, and so waits until the node has handled all
// that was sent before.
func (w rawConn) ping(cluster uint64, p wire.Ping) wire.Envelope {
	p.Session, p.Addr = alg.Session(w.incarnation+1), "awaited"
	from := peer.Process{Incarnation: peer.Incarnation(w.incarnation)}
	w.send(encode(w.t, &wire.Envelope{Cluster: cluster, From: from, Ping: &p}))
	for {
		var size uint32
		must(w.t, binary.Read(w, binary.BigEndian, &size))
		frame := make([]byte, size)
		_, err := io.ReadFull(w, frame)
		must(w.t, err)
		var e wire.Envelope
		if codec.Unmarshal(frame, &e) == nil && e.Pong != nil && e.Pong.Addr == p.Addr {
			return e
		}
	}
}

// refused sends data, which may be cut short, and waits for the node to hang up.
func (w rawConn) refused(data []byte) {
	w.t.Helper()
	var writer sync.WaitGroup
	writer.Go(func() { _, _ = w.Write(data) })
	_, err := io.Copy(io.Discard, w)
	w.Close()
	if writer.Wait(); errors.Is(err, os.ErrDeadlineExceeded) {
		w.t.Fatalf("the connection stayed open after %.40q", data)
	}
}
