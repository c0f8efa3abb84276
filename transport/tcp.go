package transport

import (
	"context"
	"net"
)

// TCP is the Transport of real networks. It neither encrypts nor
// authenticates: see [Secure] and [SecureWithSecret].
type TCP struct{}

// Listen implements [Transport].
func (TCP) Listen(addr string) (net.Listener, error) {
	return new(net.ListenConfig).Listen(context.Background(), "tcp", addr)
}

// Dial implements [Transport].
func (TCP) Dial(ctx context.Context, addr string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}
