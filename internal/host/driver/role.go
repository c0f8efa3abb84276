package driver

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/node"
	"github.com/peerlock/peerlock/internal/service"
)

// LeadRole runs fn for each time that it gets a role's lock, until ctx ends or fn resigns.
func (d *Driver) LeadRole(ctx context.Context, name string, fn func(ctx context.Context, term int64) error) error {
	for {
		h, err := d.Acquire(ctx, Request{Name: name, Kind: Role})
		if err != nil {
			return err
		}
		if again, err := d.serveRole(h, fn); !again {
			return err
		}
	}
}

// serveRole runs fn for one term, and reports whether to stand for another. Watchers hear
// as soon as the term is over, but the lock keeps the next leader out until fn has returned.
func (d *Driver) serveRole(h *Handle, fn func(context.Context, int64) error) (again bool, err error) {
	name, term := h.call.Name, h.token
	ctx, cancel := context.WithCancel(h.Ctx) // keeps the caller's methods out of steps
	defer cancel()
	workCtx := h.Context(ctx)
	d.callStep(false, func() {
		if h.reason() == nil {
			d.node.Service.AssumeRole(name, term, d.node.Addr(), h.call.Label)
		}
	})
	resign := func() { d.callStep(true, func() { d.node.Service.ResignRole(name, term) }) }
	stop := context.AfterFunc(workCtx, resign)
	returned := afterGrace(workCtx, d.config.TTL, func() {
		d.monitor.report(slog.LevelWarn, "the function given to a role's Lead is still running a TTL after its context ended; make it watch its context",
			slog.String("role", name), slog.Int64("term", term))
	})
	defer func() {
		stop()
		returned()
		resign()
		cancelled := ctx.Err()
		again, err = h.Unlock() != nil && cancelled == nil, joinOnce(err, cancelled)
	}()
	return false, fn(workCtx, term)
}

// A roleWatch lasts while a call waits for a role's leader, and then for as long as that term.
type roleWatch struct {
	calls   int
	leader  Leader
	changed chan struct{} // closed when leader changes, and so its Done
}

// RoleLeader waits until a role has a leader.
func (d *Driver) RoleLeader(ctx context.Context, name string) (l Leader, err error) {
	if err := checkName(name); err != nil {
		return l, err
	}
	var w *roleWatch
	for {
		changed, ended := d.finished, ctx.Err() // not within the step: a lock's context may take one
		d.callStep(false, func() {
			if err = d.node.Stopped(); err == nil && w == nil {
				w, err = d.roles.join(d.node, name)
			}
			switch {
			case err != nil:
			case w.leader.Term != 0:
				l = w.leader
				w.calls--
			case ended != nil:
				err = fmt.Errorf("%w, waiting for a leader of the role %q", d.whyWaiting(service.Key(Role, name), ended), name)
				w.calls--
				d.roles.endIfIdle(d.node, name, w)
			default:
				changed = w.changed
			}
		})
		if l.Term != 0 || err != nil {
			return l, err
		}
		select {
		case <-changed:
		case <-d.finished:
		case <-ctx.Done():
		}
	}
}

// roleWatches are the node's watches, by the role's name. Only steps use them.
type roleWatches struct {
	byName compact.Map[string, *roleWatch]
}

// join counts a call in to the role's watch, which it starts if need be.
func (ws *roleWatches) join(n *node.Node, name string) (*roleWatch, error) {
	if w := ws.byName.Get(name); w != nil {
		w.calls++
		return w, nil
	}
	w := &roleWatch{calls: 1, changed: make(chan struct{})}
	err := n.Service.WatchRole(name, func(l service.Leader) {
		close(w.changed)
		w.changed = make(chan struct{})
		w.leader = describeLeader(l, w.changed)
		ws.endIfIdle(n, name, w)
	})
	if err == nil {
		ws.byName.Set(name, w)
	}
	return w, err
}

func (ws *roleWatches) endIfIdle(n *node.Node, name string, w *roleWatch) {
	if w.calls == 0 {
		ws.byName.Delete(name)
		n.Service.UnwatchRole(name)
	}
}
