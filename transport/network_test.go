package transport_test

import (
	"context"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/peerlock/peerlock/transport"
)

func dialErr(t *testing.T, from transport.Transport, addr string) error {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	c, err := from.Dial(ctx, addr)
	if err != nil {
		return err
	}
	return c.Close()
}

func readErr(c net.Conn) error {
	_ = c.SetReadDeadline(time.Now().Add(time.Hour))
	_, err := c.Read(make([]byte, 1))
	return err
}

func TestPorts(t *testing.T) {
	n := transport.NewNetwork()
	a, b := n.Host("a"), n.Host("b")
	wantErr(t, "before listening", dialErr(t, b, "a:1"), syscall.ECONNREFUSED)
	l := listen(t, a, ":1")
	_, err := b.Listen("a:1")
	wantErr(t, "second listener", err, syscall.EADDRINUSE)
	unaccepted := must(b.Dial(t.Context(), "a:1"))
	wantErr(t, "close", l.Close(), nil)
	wantErr(t, "never accepted", readErr(unaccepted), io.EOF)
	wantErr(t, "close", unaccepted.Close(), nil)
	wantErr(t, "after closing", dialErr(t, b, "a:1"), syscall.ECONNREFUSED)
	connect(t, a, listen(t, b, "a:1"))
}

func TestCutIsSilentAndOneWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := transport.NewNetwork()
		a, l := n.Host("a"), listen(t, n.Host("b"), "service:1")
		client, server := connect(t, a, l)
		idleClient, idleServer := connect(t, a, l)
		closedClient, closedServer := connect(t, a, l)

		n.Cut("a", "b")
		must(client.Write(make([]byte, 1<<20)))
		wantErr(t, "close", closedClient.Close(), nil)
		must(closedServer.Write([]byte{1}))
		must(server.Write([]byte{1}))
		wantErr(t, "the other direction", readErr(client), nil)
		wantErr(t, "dial", dialErr(t, a, "service:1"), context.DeadlineExceeded)
		connect(t, n.Host("c"), l)

		n.Heal()
		must(client.Write([]byte{1}))
		must(idleClient.Write([]byte{1}))
		wantErr(t, "after a loss", readErr(server), os.ErrDeadlineExceeded)
		wantErr(t, "after a lost close", readErr(closedServer), os.ErrDeadlineExceeded)
		wantErr(t, "with nothing lost", readErr(idleServer), nil)
		connect(t, a, l)
	})
}

func TestIsolate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := transport.NewNetwork()
		n.Isolate("a")
		a, b := n.Host("a"), n.Host("b")
		listen(t, a, "a:1")
		listen(t, b, "b:1")
		wantErr(t, "out", dialErr(t, a, "b:1"), context.DeadlineExceeded)
		wantErr(t, "in", dialErr(t, b, "a:1"), context.DeadlineExceeded)
		wantErr(t, "in, to a closed port", dialErr(t, b, "a:2"), context.DeadlineExceeded)
		wantErr(t, "to itself", dialErr(t, a, "a:1"), nil)
		n.Heal()
		wantErr(t, "healed", dialErr(t, b, "a:1"), nil)
	})
}
