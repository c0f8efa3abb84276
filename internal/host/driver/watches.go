package driver

import (
	"context"
	"fmt"

	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/service"
)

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
