// Package port lets all of a replica's slots share one port, and lets any node dial a slot
// wherever it is. It lies between the mesh and the transport.
//
// Views give each slot a fixed address, which a [Dialer] turns into that of its host. What
// it knows of hosts is only a hint, from the registry or from other replicas: the node
// that answers proves who it is as on any connection.
package port

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/cluster/slots"
	"github.com/peerlock/peerlock/transport"
)

// callTime bounds a request and its reply.
const callTime = 5 * time.Second

var (
	errNoHost   = errors.New("it has no known host")
	errNoSecret = errors.New("the secret has yet to be read from the registry")
)

// A Dialer is a Transport that can also dial slots. It is safe for concurrent use.
type Dialer struct {
	seeds []string // replicas to ask for the slots, if there is no registry to read

	mu    sync.Mutex
	base  transport.Transport // nil until it is secure
	hosts [slots.Count]slots.Host
}

// NewDialer returns the Dialer of a node that knows only a peer list.
func NewDialer(base transport.Transport, seeds []string) *Dialer {
	return &Dialer{base: base, seeds: seeds}
}

// Hosts returns where the slots are thought to be.
func (d *Dialer) Hosts() [slots.Count]slots.Host {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.hosts
}

// Locate sets where a slot is dialled, and reports whether that is news.
func (d *Dialer) Locate(slot int, h slots.Host) (changed bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	changed, d.hosts[slot] = d.hosts[slot] != h, h
	return changed
}

// relocate takes a hint, unless the slot has been located anew since it was tried at old.
func (d *Dialer) relocate(slot int, old, h slots.Host) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.hosts[slot] == old && h.Addr != "" {
		d.hosts[slot] = h
	}
}

func (d *Dialer) transport() transport.Transport {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.base
}

// Listen implements [transport.Transport].
func (d *Dialer) Listen(addr string) (net.Listener, error) { return d.transport().Listen(addr) }

// Dial implements [transport.Transport].
func (d *Dialer) Dial(ctx context.Context, addr string) (net.Conn, error) {
	slot := slots.At(addr)
	if slot < 0 {
		return d.transport().Dial(ctx, addr)
	}
	h := d.Hosts()[slot]
	if h.Addr == "" {
		d.ask(ctx, slot, h)
		return d.join(ctx, slot, slots.Host{})
	}
	// A host that is cut off never refuses, so the question can't wait for a failure.
	var asking sync.WaitGroup
	defer asking.Wait()
	answered := make(chan bool, 1)
	asking.Go(func() {
		select {
		case ok := <-answered:
			if ok {
				return
			}
		case <-time.After(callTime / 20):
		}
		d.ask(ctx, slot, h)
	})
	c, err := d.join(ctx, slot, slots.Host{})
	answered <- err == nil
	return c, err
}

// ask has some other replica say where a slot is that was tried at h.
func (d *Dialer) ask(ctx context.Context, slot int, h slots.Host) {
	addrs := slices.Clone(d.seeds)
	for _, other := range d.Hosts() {
		if other.Addr != "" && other.Addr != h.Addr {
			addrs = append(addrs, other.Addr)
		}
	}
	if len(addrs) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, callTime/5)
	defer cancel()
	if r, err := d.exchange(ctx, addrs[rand.N(len(addrs))], request{Purpose: locate}); err == nil {
		d.relocate(slot, h, r.Hosts[slot])
	}
}

// join dials a slot's host. One that no longer has the slot says where it went.
func (d *Dialer) join(ctx context.Context, slot int, from slots.Host) (net.Conn, error) {
	h := d.Hosts()[slot]
	if h.Addr == "" {
		return nil, errNoHost
	}
	c, r, err := d.call(ctx, h.Addr, request{Purpose: join, Slot: slot, From: from})
	switch {
	case errors.Is(err, transport.ErrAuth) || errors.Is(err, errNoSecret):
		return nil, fmt.Errorf("its host %q at %s: %w", h.ID, h.Addr, err)
	case err != nil:
		return nil, fmt.Errorf("its host %q advertises %s, which WithAdvertise sets: %w", h.ID, h.Addr, err)
	case r.Joined:
		d.Locate(slot, r.Self)
		return c, nil
	}
	d.relocate(slot, h, r.Hosts[slot])
	return nil, errors.Join(fmt.Errorf("it is not running on %q at %s", r.Self.ID, h.Addr), c.Close())
}

// call opens a stream to a replica, and makes a request.
func (d *Dialer) call(ctx context.Context, addr string, req request) (c net.Conn, r reply, err error) {
	base := d.transport()
	if base == nil {
		return nil, r, errNoSecret
	}
	if c, err = base.Dial(ctx, addr); err != nil {
		return nil, r, err
	}
	stop := context.AfterFunc(ctx, func() { _ = c.Close() })
	defer stop()
	_ = c.SetDeadline(time.Now().Add(callTime)) // if this fails, so does the write
	if err = write(c, magic, &req); err == nil {
		err = read(c, &r)
	}
	if err != nil {
		_ = c.Close()
		return nil, r, err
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
