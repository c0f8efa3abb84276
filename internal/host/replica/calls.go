package replica

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/cluster/fleet"
	"github.com/peerlock/peerlock/registry"
)

// A reply is the registry's, about the cluster's record.
type reply struct {
	value   []byte
	version string
	err     error
}

func (e env) Get(p fleet.Patience) {
	e.workers.Go(func() {
		r := e.race(p, e.read, func(read reply) (reply, bool) { return read, true })
		var record *fleet.Record
		if r.err == nil {
			record, r.version, r.err = e.open(r.value, r.version)
		}
		e.post(func() { e.machine.Got(record, r.version, r.err) })
	})
}

func (e env) Swap(version string, record *fleet.Record, p fleet.Patience) {
	value := encode(record)
	swap := func(ctx context.Context) (r reply) {
		r.version, r.err = e.cfg.Registry.Swap(ctx, recordKey, version, value)
		return r
	}
	overtaken := func(read reply) (reply, bool) {
		return reply{err: registry.ErrConflict}, read.version != version && !bytes.Equal(read.value, value)
	}
	e.workers.Go(func() {
		r := e.race(p, swap, overtaken)
		e.post(func() { e.machine.Swapped(r.version, errors.Is(r.err, registry.ErrConflict), r.err) })
	})
}

func (e env) read(ctx context.Context) (r reply) {
	r.value, r.version, r.err = e.cfg.Registry.Get(ctx, recordKey)
	return r
}

// race returns the reply to a call, or else the one that a read meanwhile decides. Each such read is given up
// for the next, so there are never more than two calls.
func (e env) race(p fleet.Patience, call func(context.Context) reply, decide func(reply) (reply, bool)) reply {
	ctx, cancel := context.WithTimeout(e.ctx, p.Timeout)
	defer cancel()
	replies := make(chan reply, 2)
	e.workers.Go(func() { replies <- call(ctx) })
	e.workers.Go(func() {
		for again := false; p.Recheck > 0 && ctx.Err() == nil; again = true {
			turn, cancel := context.WithTimeout(ctx, p.Recheck)
			if again {
				read := e.read(turn)
				if r, decided := decide(read); decided && read.err == nil {
					cancel()
					replies <- r
					return
				}
			}
			<-turn.Done()
			cancel()
		}
	})
	return <-replies
}

// open decodes a record that has been read, which is nil if it is absent. It first upgrades one of format 1,
// and opens the port if that has not been done.
func (e env) open(value []byte, version string) (*fleet.Record, string, error) {
	r, err := decode(value)
	if r == nil && err == nil && e.cfg.MayVote {
		value, err = otherSlot(e.ctx, bounded{e.cfg.Registry})
	}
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
