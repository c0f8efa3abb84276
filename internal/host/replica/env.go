package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/fleet"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/node"
	"github.com/peerlock/peerlock/registry"
)

// An env carries out the machine's effects, within a step.
type env struct{ *Replica }

func (e env) Get(timeout, repeat time.Duration) {
	ctx, cancel := context.WithTimeout(e.ctx, timeout)
	var first sync.Once
	answer := func(value []byte, version string, err error) {
		first.Do(func() {
			cancel()
			var record *fleet.Record
			if err == nil {
				record, version, err = e.open(value, version)
			}
			e.post(func() { e.machine.Got(record, version, err) })
		})
	}
	e.workers.Go(func() { answer(e.cfg.Registry.Get(ctx, recordKey)) })
	if repeat > 0 {
		e.workers.Go(func() { e.repeat(ctx, repeat, answer) })
	}
}

// repeat reads again each period until ctx ends, and passes on what succeeds. Each repeat is given up for the
// next, so there are never more than two calls.
func (e env) repeat(ctx context.Context, period time.Duration, answer func([]byte, string, error)) {
	for again := false; ctx.Err() == nil; again = true {
		turn, cancel := context.WithTimeout(ctx, period)
		if again {
			if value, version, err := e.cfg.Registry.Get(turn, recordKey); err == nil {
				answer(value, version, nil)
			}
		}
		<-turn.Done()
		cancel()
	}
}

// open decodes a record that has been read, which is nil if it is absent. It first upgrades one of format 1,
// and opens the port if that has not been done.
func (e env) open(value []byte, version string) (*fleet.Record, string, error) {
	r, err := decode(value)
	if errors.Is(err, errFormat1) && e.cfg.MayVote {
		if r, version, err = upgrade(e.ctx, bounded{e.cfg.Registry}, value, e.cfg.TTL); err != nil {
			err = fmt.Errorf("can't upgrade its records from format 1: %w", err)
		}
	}
	if err == nil {
		err = e.secret.open()
	}
	return r, version, err
}

func (e env) Swap(version string, r *fleet.Record, timeout time.Duration) {
	e.workers.Go(func() {
		ctx, cancel := context.WithTimeout(e.ctx, timeout)
		defer cancel()
		next, err := e.cfg.Registry.Swap(ctx, recordKey, version, encode(r))
		e.post(func() { e.machine.Swapped(next, errors.Is(err, registry.ErrConflict), err) })
	})
}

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

// bounded gives a deadline to each call that the machine does not make itself.
type bounded struct{ registry.Registry }

const boundedTime = 3 * time.Second

func (b bounded) Get(ctx context.Context, key string) ([]byte, string, error) {
	ctx, cancel := context.WithTimeout(ctx, boundedTime)
	defer cancel()
	return b.Registry.Get(ctx, key)
}

func (b bounded) Swap(ctx context.Context, key, version string, value []byte) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, boundedTime)
	defer cancel()
	return b.Registry.Swap(ctx, key, version, value)
}
