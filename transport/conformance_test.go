package transport_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/peerlock/peerlock/transport"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const anyPort = "127.0.0.1:0"

// must unwraps a result that no test expects to fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantErr(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func listen(t *testing.T, tr transport.Transport, addr string) net.Listener {
	t.Helper()
	l := must(tr.Listen(addr))
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// meet dials l and trades a byte each way, which completes any handshake.
func meet(t *testing.T, from transport.Transport, l net.Listener) (client, server net.Conn, clientErr, serverErr error) {
	t.Helper()
	trade := func(c net.Conn, err error) (net.Conn, error) {
		if err != nil {
			return nil, err
		}
		t.Cleanup(func() { _ = c.Close() })
		if _, err = c.Write([]byte{1}); err == nil {
			_, err = c.Read(make([]byte, 1))
		}
		return c, err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		server, serverErr = trade(l.Accept())
	}()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // must not end the stream
	client, clientErr = trade(from.Dial(ctx, l.Addr().String()))
	<-done
	return client, server, clientErr, serverErr
}

func connect(t *testing.T, from transport.Transport, l net.Listener) (client, server net.Conn) {
	t.Helper()
	client, server, clientErr, serverErr := meet(t, from, l)
	if err := errors.Join(clientErr, serverErr); err != nil {
		t.Fatal(err)
	}
	return client, server
}

func memory() transport.Transport { return transport.NewNetwork().Host("a") }

func TestConformance(t *testing.T) {
	certs := newAuthority().config("127.0.0.1")
	for name, open := range map[string]func() transport.Transport{
		"tcp":           func() transport.Transport { return transport.TCP{} },
		"memory":        memory,
		"secret":        func() transport.Transport { return must(transport.SecureWithSecret(transport.TCP{}, oldSecret)) },
		"secret-memory": func() transport.Transport { return must(transport.SecureWithSecret(memory(), oldSecret)) },
		"certificates":  func() transport.Transport { return must(transport.Secure(transport.TCP{}, certs)) },
	} {
		for rule, check := range map[string]func(*testing.T, transport.Transport, net.Listener){
			"bytes arrive in order, then the end": checkOrder,
			"deadlines":                           checkDeadlines,
			"close interrupts":                    checkClose,
			"addresses":                           checkAddresses,
		} {
			t.Run(name+"/"+rule, func(t *testing.T) {
				tr := open()
				check(t, tr, listen(t, tr, anyPort))
			})
		}
	}
}

func checkOrder(t *testing.T, tr transport.Transport, l net.Listener) {
	client, server := connect(t, tr, l)
	want := make([]byte, 1<<20)
	must(rand.NewChaCha8([32]byte{}).Read(want))
	go func() {
		must(client.Write(want))
		_ = client.Close()
	}()
	if got, err := io.ReadAll(server); err != nil || !bytes.Equal(got, want) {
		t.Errorf("read %d bytes that are not the %d written: %v", len(got), len(want), err)
	}
}

// flood writes until a write fails, which takes a peer that isn't reading.
func flood(c net.Conn) (err error) {
	for chunk := make([]byte, 64<<10); err == nil; {
		_, err = c.Write(chunk)
	}
	return err
}

func checkDeadlines(t *testing.T, tr transport.Transport, l net.Listener) {
	client, server := connect(t, tr, l)
	wantErr(t, "set", client.SetDeadline(time.Now().Add(10*time.Millisecond)), nil)
	wantErr(t, "write", flood(client), os.ErrDeadlineExceeded)
	_, err := client.Read(make([]byte, 1))
	wantErr(t, "read", err, os.ErrDeadlineExceeded)

	wantErr(t, "clear", client.SetReadDeadline(time.Time{}), nil)
	must(server.Write([]byte{1}))
	_, err = client.Read(make([]byte, 1))
	wantErr(t, "read after clearing the deadline", err, nil)
}

func checkClose(t *testing.T, tr transport.Transport, l net.Listener) {
	client, server := connect(t, tr, l)
	errs := make(chan error)
	go func() { errs <- flood(client) }()
	go func() { _, err := client.Read(make([]byte, 1)); errs <- err }()
	go func() { _, err := l.Accept(); errs <- err }()
	wantErr(t, "close", errors.Join(client.Close(), l.Close()), nil)
	for range 3 {
		wantErr(t, "interrupted call", <-errs, net.ErrClosed)
	}
	if err := flood(server); errors.Is(err, net.ErrClosed) {
		t.Errorf("a write to a closed peer blames this end: %v", err)
	}
}

func checkAddresses(t *testing.T, tr transport.Transport, l net.Listener) {
	addr := l.Addr().String()
	if _, err := tr.Listen(addr); err == nil {
		t.Error("listened on a port in use")
	}
	if _, err := tr.Listen("no port"); err == nil {
		t.Error("listened on a malformed address")
	}
	if _, err := tr.Dial(t.Context(), "no port"); err == nil {
		t.Error("dialled a malformed address")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := tr.Dial(ctx, addr)
	wantErr(t, "cancelled dial", err, context.Canceled)
}
