package chaos

import (
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock"
)

var names = []string{"a", "b", "c"}

// A node's workers are numbered: those that lock, one that leads, one that takes a share of the shards, and
// then one for each shard that it comes to own.
const (
	lockers = 2
	leader  = lockers
	sharer  = leader + 1
)

var ownerIDs atomic.Int64

// A worker is a goroutine of a node, which makes calls one by one and reports them.
type worker struct {
	node      *peerlock.Node
	index, id int
	rng       *rand.Rand
	call      call
	early     []string // the other names of a LockAll, which sort before that of call
}

// lock rests, then makes one call and holds what it gets.
func (w *worker) lock() {
	time.Sleep(upTo(w.rng, ttl/2))
	wait := time.Hour
	if w.rng.IntN(4) == 0 {
		// At every scale, from the middle of an exchange to deep in a queue.
		wait = upTo(w.rng, ttl>>w.rng.IntN(12))
	}
	length := upTo(w.rng, ttl/20)
	if w.rng.IntN(40) == 0 {
		length = upTo(w.rng, 2*ttl)
	}
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()

	acquire := w.choose()
	losses := w.node.Status().Losses
	lock, err := acquire(ctx, w.call.Name)
	w.call.Return = now()
	w.call.Retried = w.node.Status().Losses != losses
	if err != nil {
		w.refused(ctx, err)
		return
	}
	w.hold(lock.Token(), lock.Err, length)
	w.end(lock.Unlock())
}

// choose begins a random call, and returns the function that makes it.
func (w *worker) choose() func(context.Context, string) (*peerlock.Lock, error) {
	c := call{Name: names[w.rng.IntN(len(names))], Try: w.rng.IntN(3) == 0}
	wait, try := w.node.Lock, w.node.TryLock
	var early []string
	switch w.rng.IntN(8) {
	case 0, 1:
		c.Shared, wait, try = true, w.node.RLock, w.node.TryRLock
	case 2, 3:
		c.Name, c.Weight = semaphore, 1+w.rng.IntN(permits)
		s := w.node.Semaphore(semaphore, permits)
		wait = func(ctx context.Context, _ string) (*peerlock.Lock, error) { return s.Acquire(ctx, c.Weight) }
		try = func(ctx context.Context, _ string) (*peerlock.Lock, error) { return s.TryAcquire(ctx, c.Weight) }
	case 4:
		all := slices.Clone(names)
		w.rng.Shuffle(len(all), reflect.Swapper(all))
		all = all[:2+w.rng.IntN(len(all)-1)]
		c = call{Name: slices.Max(all), All: true}
		early = slices.Sorted(slices.Values(all))[:len(all)-1]
		wait = func(ctx context.Context, _ string) (*peerlock.Lock, error) { return w.node.LockAll(ctx, all...) }
	}
	w.begin(c, early...)
	if c.Try {
		return try
	}
	return wait
}

// lead rests, then stands until it has led for a while, or tires of waiting.
func (w *worker) lead() {
	time.Sleep(upTo(w.rng, 8*ttl))
	length := upTo(w.rng, 3*ttl)
	wait := time.Hour
	if w.rng.IntN(2) == 0 {
		wait = upTo(w.rng, 6*ttl)
	}
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()

	w.begin(call{Name: leadership})
	err := w.node.Lead(ctx, func(ctx context.Context, term int64) error {
		w.call.Return = now()
		w.hold(term, ctx.Err, length)
		w.end(context.Cause(ctx))
		w.begin(call{Name: leadership})
		return nil
	})
	w.refused(ctx, err)
}

// share rests, then takes its node's share of the shards for a while.
func (w *worker) share() {
	time.Sleep(upTo(w.rng, 4*ttl))
	ctx, cancel := context.WithTimeout(context.Background(), upTo(w.rng, 20*ttl))
	defer cancel()
	err := w.node.Shards("shards", shards).Run(ctx, func(ctx context.Context, shard int, token int64) error {
		owner := &worker{index: w.index, id: int(ownerIDs.Add(1)) + sharer}
		owner.own(ctx, shard, token)
		return nil
	})
	if !errors.Is(err, ctx.Err()) && !dismissed(err) {
		must(err)
	}
}

// own watches a shard until it is told to stop, and for a little longer, as if to finish some work.
func (w *worker) own(ctx context.Context, shard int, token int64) {
	// No call of its own asked for the shard, so the grant is put where it is first seen to stand.
	held, at := peerlock.Held(ctx), now()
	if held.Err() != nil {
		return
	}
	w.call = call{Node: w.index, Name: shardName(shard), Start: at, Return: at, First: at, Last: at}
	for ctx.Err() == nil && held.Err() == nil {
		w.hold(token, held.Err, ttl/10)
	}
	w.hold(token, held.Err, rand.N(ttl/4))
	w.end(context.Cause(held))
}

func (w *worker) begin(c call, early ...string) {
	c.Node, c.Outcome, c.Start = w.index, pending, now()
	w.call, w.early = c, early
	w.report()
}

// hold watches a grant for that long, or until it ends. It reports each sighting,
// since any may be the process's last.
func (w *worker) hold(token int64, ended func() error, length time.Duration) {
	w.call.Outcome, w.call.Token = granted, token
	for until := now() + length; ; {
		at := now()
		if ended() != nil {
			return
		}
		if w.call.First == 0 {
			w.call.First = at
		}
		w.call.Last = at
		if at >= until {
			return
		}
		w.report()
		time.Sleep(min(until-at, ttl/30))
	}
}

// refused ends a call that holds nothing, and the process if no fault explains why.
func (w *worker) refused(ctx context.Context, err error) {
	w.call.Outcome = gaveUp
	switch {
	case errors.Is(err, peerlock.ErrLocked):
		w.call.Outcome = busy
	case dismissed(err):
	case !errors.Is(err, ctx.Err()) && !errors.Is(err, peerlock.ErrNoQuorum):
		must(err)
	}
	w.end(nil)
}

func (w *worker) end(cause error) {
	w.call.End, w.call.Lost = now(), errors.Is(cause, peerlock.ErrLost)
	w.report()
}

func (w *worker) report() {
	calls := []call{w.call}
	for _, name := range w.early {
		c := w.call
		c.Name, c.Early = name, true
		calls = append(calls, c)
	}
	send(report{Worker: w.id, Calls: calls})
}
