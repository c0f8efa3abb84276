// Package transport moves bytes between the nodes of a cluster.
package transport

import (
	"context"
	"net"

	"github.com/peerlock/peerlock/internal/host/mtls"
)

// A Transport opens byte streams, and is safe for concurrent use. The node adds
// framing, heartbeats and reconnection on top.
//
// Nodes believe what they read, so safety relies on two duties:
//
//   - Integrity. What one end reads is a prefix of what the other end wrote on that
//     stream: no byte is changed, skipped, repeated or reordered.
//   - Privacy. Only the cluster's own nodes can open, accept or write to a stream,
//     unless [Secure] or [SecureWithSecret] goes on top.
//
// A stream may fail, lag or fall silent at any time without harm to safety. For
// progress it must behave as a [net.Conn]: it can be read and written at once, it
// honours deadlines, and Close promptly interrupts its calls, as it does a listener's.
//
// Package transporttest checks all of this but privacy.
type Transport interface {
	// Listen accepts streams at addr, which has the form host:port.
	Listen(addr string) (net.Listener, error)

	// Dial opens a stream to addr, resolving its name afresh. The context
	// bounds the dial, not the stream. While a dial is slow, the node makes
	// others to the same address, and cancels or closes all but one.
	//
	// If streams' remote addresses are IP addresses, a node that can't reach a member
	// by name also dials the IP address at which another member sees it. To check a
	// peer's name, take that from [ListedAddr].
	Dial(ctx context.Context, addr string) (net.Conn, error)
}

// WithListedAddr returns the context for a dial that is meant for the member listed at
// addr, but goes to another address.
func WithListedAddr(ctx context.Context, addr string) context.Context {
	return mtls.WithListedAddr(ctx, addr)
}

// ListedAddr takes the arguments of a Dial, and returns the address under which the member
// is listed. That is addr, unless the context is from [WithListedAddr].
func ListedAddr(ctx context.Context, addr string) string { return mtls.ListedAddr(ctx, addr) }
