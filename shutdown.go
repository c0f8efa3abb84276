package peerlock

import (
	"context"

	"github.com/peerlock/peerlock/internal/host/driver"
)

// Held returns a context that ends only when a hold does. Give it the context that [Node.Do], [Node.Lead],
// [Role.Lead], [Node.Once], [Node.Every], [Node.Schedule] or [Shards.Run] gave its function, or one derived from that.
//
// The function's own context says "please stop": its caller has cancelled, the node is shutting down, or another
// node is to take over. Nobody else starts until the function returns, so it may finish the work in hand. Held's
// context says "you have lost it": the lease has ended, the hold was revoked, the node was closed or the
// function has returned. It has the values of ctx, but not its deadline. Where holds are nested, it follows
// only the innermost.
//
// Any other context is returned as it is.
func Held(ctx context.Context) context.Context { return driver.Held(ctx) }

// Shutdown closes the node gracefully, as [net/http.Server.Shutdown] does a server.
//
// Calls that would take a lock fail with [ErrClosed], also those that are waiting, unless their context comes
// from that of a hold. Leaders and shards are told to stop, [Lock.Wanted] is closed, and the node is no longer
// ready. It keeps every hold until that is released, however long that takes, so runs of [Node.Do], [Node.Once],
// [Node.Every] and [Node.Schedule] finish undisturbed. Look-ups, such as [Shards.Owner], go on working.
//
// Then it calls [Node.Close]. If ctx ends first it does so at once, and the error matches ctx.Err(). Close may
// take up to a TTL more, if holders ignore the end of their holds.
func (n *Node) Shutdown(ctx context.Context) error { return n.driver.Shutdown(ctx) }
