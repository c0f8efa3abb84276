// Package transport moves bytes between the nodes of a cluster.
package transport

import (
	"context"
	"net"
)

// A Transport opens byte streams. A stream delivers bytes in order or fails,
// and honours deadlines; it may fail or fall silent at any time. The node adds
// framing, heartbeats and reconnection on top. A Transport is safe for
// concurrent use.
type Transport interface {
	// Listen accepts streams at addr, which has the form host:port.
	Listen(addr string) (net.Listener, error)

	// Dial opens a stream to addr, resolving its name afresh. The context
	// bounds the dial, not the stream.
	Dial(ctx context.Context, addr string) (net.Conn, error)
}
