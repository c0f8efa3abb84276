package replica

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/cluster/slots"
	"github.com/peerlock/peerlock/registry"
)

// An env carries out the machine's effects, within a step.
type env struct{ *Replica }

func (e env) Get(slot int, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(e.ctx, timeout)
	var first sync.Once
	answer := func(value []byte, version string, err error) {
		first.Do(func() {
			cancel()
			var record *slots.Record
			if err == nil && version != "" {
				record, err = decode(value)
			}
			e.post(func() { e.machine.Got(slot, record, version, err) })
		})
	}
	e.workers.Go(func() { answer(e.cfg.Registry.Get(ctx, slots.Name(slot))) })
	if period := e.machine.Hedge(slot); period > 0 {
		e.workers.Go(func() { e.hedge(ctx, slot, period, answer) })
	}
}

// hedge repeats a read each period until ctx ends, and passes on what succeeds. Each repeat
// is given up for the next, so a slot never has more than two calls.
func (e env) hedge(ctx context.Context, slot int, period time.Duration, answer func([]byte, string, error)) {
	for repeat := false; ctx.Err() == nil; repeat = true {
		turn, cancel := context.WithTimeout(ctx, period)
		if repeat {
			if value, version, err := e.cfg.Registry.Get(turn, slots.Name(slot)); err == nil {
				answer(value, version, nil)
			}
		}
		<-turn.Done()
		cancel()
	}
}

func (e env) Swap(slot int, version string, r *slots.Record, timeout time.Duration) {
	e.workers.Go(func() {
		ctx, cancel := context.WithTimeout(e.ctx, timeout)
		defer cancel()
		value, err := encode(r)
		if err == nil {
			version, err = e.cfg.Registry.Swap(ctx, slots.Name(slot), version, value)
		}
		e.post(func() { e.machine.Swapped(slot, version, errors.Is(err, registry.ErrConflict), err) })
	})
}

func (e env) Start(slot int, r *slots.Record) {
	s := &Slot{Index: slot, Charter: r.Charter, replica: e.Replica, records: r.Store, committed: make(chan struct{}, 1), aborted: make(chan struct{})}
	s.expiry.Store(int64(e.machine.Expiry(slot)))
	node, ended, err := e.cfg.Start(s)
	if err != nil {
		e.cfg.Report(slog.LevelError, "this replica can't host "+slots.Name(slot), slog.String("reason", err.Error()))
		e.workers.Go(func() { e.post(func() { e.machine.Stopped(slot) }) })
		return
	}
	s.node, e.members[slot] = node, s
	e.redial()
	e.workers.Go(func() {
		<-ended
		s.post(func() {
			e.members[slot] = nil
			e.machine.Stopped(slot)
		})
	})
}

func (e env) Committed(slot int) { e.members[slot].committed <- struct{}{} }

func (e env) Stop(slot int) {
	if s := e.members[slot]; s != nil {
		s.node.Close(errs.ErrClosed)
	}
}

func (e env) Abort(slot int) {
	if s := e.members[slot]; s != nil {
		e.members[slot] = nil
		s.expiry.Store(0)
		s.node.Abort()
		close(s.aborted)
		if !e.leaving {
			e.cfg.Report(slog.LevelWarn, "this replica could not renew "+slots.Name(slot)+" in the registry, and has stopped hosting it")
		}
	}
}

// Send ignores a failure, after which the machine tries another replica.
func (e env) Send(to slots.Host, n slots.Note) { e.workers.Go(func() { _ = e.Tell(e.ctx, to, n) }) }

func (e env) Locate(slot int, h slots.Host) {
	if e.Port.Locate(slot, h) {
		e.redial()
	}
}
