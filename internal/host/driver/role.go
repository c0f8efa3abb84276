package driver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/service"
)

// LeadRole runs fn for each time that it gets a role's lock, until ctx ends or fn resigns.
func (d *Driver) LeadRole(ctx context.Context, name string, fn func(ctx context.Context, term int64) error) error {
	return d.serveTerms(ctx, &roleCandidacy{driver: d, name: name}, fn)
}

// A roleCandidacy is the [contender] for a role, whose terms are holds of the role's lock. Watchers
// hear as soon as a term is over, but the lock keeps the next leader out until the function has returned.
type roleCandidacy struct {
	driver *Driver
	name   string
	handle *Handle // of its latest term
}

func (c *roleCandidacy) win(ctx context.Context) (term, error) {
	d := c.driver
	h, err := d.Acquire(ctx, Request{Name: c.name, Kind: Role})
	if err != nil {
		return term{}, err
	}
	c.handle = h
	d.callStep(false, func() {
		if h.reason() == nil {
			d.node.Service.AssumeRole(c.name, h.token, d.node.Addr(), h.call.Label)
		}
	})
	return term{h.token, &h.Tenure}, nil
}

func (c *roleCandidacy) stepDown(t term) {
	c.driver.callStep(true, func() { c.driver.node.Service.ResignRole(c.name, t.number) })
}

func (c *roleCandidacy) overrun(t term) {
	c.driver.monitor.Log(slog.LevelWarn,
		"the function given to a role's Lead is still running a TTL after its context ended; make it watch its context",
		slog.String("role", c.name), slog.Int64("term", t.number))
}

func (c *roleCandidacy) finish(t term, cancelled bool) (again bool) {
	c.stepDown(t)
	ended := c.handle.Unlock()
	return (ended != nil || t.tenure.dismissed.Load() != nil) && !cancelled
}

// A roleWatch lasts while a call waits for a role's leader, and then for as long as that term.
type roleWatch struct {
	calls   int
	leader  Leader
	changed signal // which also closes the leader's Done
}

// RoleLeader waits until a role has a leader.
func (d *Driver) RoleLeader(ctx context.Context, name string) (Leader, error) {
	if err := checkName(name); err != nil {
		return Leader{}, err
	}
	l, err := d.awaitLeader(ctx, &d.roles, name, service.Key(Role, name))
	if timedOut(ctx, err) {
		err = fmt.Errorf("%w, waiting for a leader of the role %q", err, name)
	}
	return l, err
}

// timedOut reports whether a wait failed because its context had ended.
func timedOut(ctx context.Context, err error) bool { return err != nil && errors.Is(err, ctx.Err()) }

// awaitLeader waits until a role or a shard has a leader. The key is that of its lock.
func (d *Driver) awaitLeader(ctx context.Context, ws *roleWatches, name, key string) (l Leader, err error) {
	w := new(roleWatch) // as it stays if the step panics
	d.callStep(false, func() {
		if err = d.node.Stopped(); err == nil {
			w, err = ws.join(name)
		}
	})
	if err != nil {
		return l, err
	}
	err = d.await(ctx, &w.changed, key, func() bool {
		l = w.leader
		if l.Term != 0 {
			w.calls-- // the watch lasts until the term is over
		}
		return l.Term != 0
	})
	if timedOut(ctx, err) {
		d.callStep(false, func() { ws.giveUp(name, w) })
	}
	return l, err
}

// roleWatches are the node's watches of roles, or of shards, by name. Only steps use them.
type roleWatches struct {
	watch   func(name string, changed func(service.Leader)) error
	unwatch func(name string)
	byName  compact.Map[string, *roleWatch]
}

// join counts a call in to the role's watch, which it starts if need be.
func (ws *roleWatches) join(name string) (*roleWatch, error) {
	if w := ws.byName.Get(name); w != nil {
		w.calls++
		return w, nil
	}
	w := &roleWatch{calls: 1}
	err := ws.watch(name, func(l service.Leader) {
		w.changed.raise()
		w.leader = describeLeader(l, w.changed.next())
		ws.endIfIdle(name, w)
	})
	if err == nil {
		ws.byName.Set(name, w)
	}
	return w, err
}

// giveUp counts a call out that has seen no leader. One may have come since, and another call may
// have taken its Done, so then the watch lasts until that term is over.
func (ws *roleWatches) giveUp(name string, w *roleWatch) {
	w.calls--
	if w.leader.Term == 0 {
		ws.endIfIdle(name, w)
	}
}

func (ws *roleWatches) endIfIdle(name string, w *roleWatch) {
	if w.calls == 0 {
		ws.byName.Delete(name)
		ws.unwatch(name)
	}
}
