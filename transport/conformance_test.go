package transport_test

import (
	"context"
	"errors"
	"net"
	"testing"

	"go.uber.org/goleak"

	"github.com/peerlock/peerlock/transport"
	"github.com/peerlock/peerlock/transport/transporttest"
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
func meet(
	t *testing.T, from transport.Transport, l net.Listener,
) (client, server net.Conn, clientErr, serverErr error) {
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
		"tcp":    func() transport.Transport { return transport.TCP{} },
		"memory": memory,
		"secret": func() transport.Transport {
			return must(transport.SecureWithSecret(transport.TCP{}, oldSecret))
		},
		"secret-memory": func() transport.Transport { return must(transport.SecureWithSecret(memory(), oldSecret)) },
		"certificates":  func() transport.Transport { return must(transport.Secure(transport.TCP{}, certs)) },
	} {
		t.Run(name, func(t *testing.T) {
			if err := transporttest.Check(t.Context(), open(), anyPort); err != nil {
				t.Error(err)
			}
		})
	}
}
