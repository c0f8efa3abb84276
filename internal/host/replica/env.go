package replica

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/fleet"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/node"
)

// An env carries out the machine's effects, within a step.
type env struct{ *Replica }

func (e env) NewSecret() { e.secret.replace() }

func (e env) Ask(q fleet.Question, timeout time.Duration) {
	e.workers.Go(func() {
		ctx, cancel := context.WithTimeout(e.ctx, timeout)
		defer cancel()
		a, err := e.Port.Ask(ctx, q)
		if !a.Serving && !a.Stopped {
			a.Stopped = e.provedDead(q.Host)
		}
		e.post(func() { e.machine.Answered(q.Member, a, err) })
	})
}

func (e env) Follow(generation uint64, seeds []view.Member) {
	e.generation = generation
	e.Port.Follow(generation)
	e.cfg.Client.Do(func(n *node.Node) { n.Fleet().Follow(generation, seeds) })
	e.cfg.Client.Redial()
}

// A member is the node that the machine has started.
type member struct {
	Node
	ended <-chan struct{}
	right atomic.Pointer[fleet.Right]
}

func (m *member) hasEnded() bool {
	select {
	case <-m.ended:
		return true
	default:
		return false
	}
}

func (e env) Start(s fleet.Start) {
	m := new(member)
	m.right.Store(new(fleet.Right))
	mayRenew := func(ttl time.Duration) bool { return m.right.Load().Covers(e.clock.Now(), ttl) }
	var err error
	m.Node, m.ended, err = e.cfg.Start(e.cfg.ForMember(s, e.ForMember(s.Generation), mayRenew))
	if err != nil {
		e.cfg.Report(slog.LevelError, "this replica can't run a member", slog.String("reason", err.Error()))
		e.member = nil
		e.Changed()
		return
	}
	e.member = m
	e.secret.doubt()
	e.workers.Go(func() {
		<-m.ended
		e.Changed()
	})
}

// do runs an event within a step of the member, if that has started.
func (e env) do(event func(*node.Node)) {
	if e.member != nil {
		e.member.Do(event)
	}
}

func (e env) Stop() { e.do(func(n *node.Node) { n.Close(errs.ErrClosed) }) }

func (e env) Permit(r fleet.Right) {
	if e.member != nil {
		e.member.right.Store(&r)
	}
}

func (e env) Change(req membership.AdminRequest) { e.do(func(n *node.Node) { n.Fleet().Change(req) }) }

func (e env) GoAlone(version uint64) { e.do(func(n *node.Node) { n.Fleet().GoAlone(version) }) }
