// Package port lets a replica's member, and its part in keeping the cluster, share one port. It lies
// between the mesh and the transport.
//
// A view gives a member's address as its replica's ID and address. A call of that names the generation that
// the caller is in, so a stranger at an old address is turned away before it hears anything of the cluster.
package port

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/internal/cluster/fleet"
	"github.com/peerlock/peerlock/transport"
)

// callTime bounds a request and its reply.
const callTime = 5 * time.Second

var errNoSecret = errors.New("the secret has yet to be read from the registry")

// A Dialer is a client's Transport, which can also dial the members that replicas run. It is safe for
// concurrent use.
type Dialer struct {
	base       atomic.Pointer[transport.Transport] // nil until it is secure
	generation atomic.Uint64
	refused    func() // may be nil
}

// NewDialer returns the Dialer of a node that knows only a peer list.
func NewDialer(base transport.Transport) *Dialer {
	d := new(Dialer)
	d.base.Store(&base)
	return d
}

// Follow sets the generation whose members it dials.
func (d *Dialer) Follow(generation uint64) { d.generation.Store(generation) }

// Listen implements [transport.Transport]. A client never calls it.
func (d *Dialer) Listen(addr string) (net.Listener, error) { return (*d.base.Load()).Listen(addr) }

// Dial implements [transport.Transport].
func (d *Dialer) Dial(ctx context.Context, addr string) (net.Conn, error) {
	if h, onReplica := fleet.HostAt(addr); onReplica {
		return d.join(ctx, h, d.generation.Load())
	}
	return (*d.base.Load()).Dial(ctx, addr)
}

// Locate asks the replica at addr where its cluster is.
func (d *Dialer) Locate(ctx context.Context, addr string) (Location, error) {
	r, err := d.exchange(ctx, addr, request{Purpose: locate})
	return r.Location, err
}

// join dials the member that runs on h.
func (d *Dialer) join(ctx context.Context, h fleet.Host, generation uint64) (net.Conn, error) {
	c, r, err := d.call(ctx, h.Addr, request{Purpose: join, Generation: generation})
	switch {
	case errors.Is(err, transport.ErrAuth) || errors.Is(err, errNoSecret):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("its replica advertises %s, which WithAdvertise sets: %w", h.Addr, err)
	case !r.Joined:
		err := fmt.Errorf("%q answers there, and runs no member of this cluster", r.Self.ID)
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// call opens a stream to a replica, and makes a request.
func (d *Dialer) call(ctx context.Context, addr string, req request) (c net.Conn, r reply, err error) {
	defer func() {
		if errors.Is(err, transport.ErrAuth) && d.refused != nil {
			d.refused()
		}
	}()
	base := d.base.Load()
	if base == nil {
		return nil, r, errNoSecret
	}
	if c, err = (*base).Dial(ctx, addr); err != nil {
		return nil, r, err
	}
	stream := c
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	_ = c.SetDeadline(time.Now().Add(callTime)) // if this fails, so does the write
	if err = write(c, magic, &req); err == nil {
		err = read(c, &r)
	}
	if err != nil {
		_ = c.Close()
		return nil, reply{}, err
	}
	_ = c.SetDeadline(time.Time{})
	return c, r, nil
}

// exchange is a call that ends with the reply.
func (d *Dialer) exchange(ctx context.Context, addr string, req request) (reply, error) {
	c, r, err := d.call(ctx, addr, req)
	if err == nil {
		_ = c.Close()
	}
	return r, err
}
