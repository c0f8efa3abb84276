package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/service/shards"
	"github.com/peerlock/peerlock/internal/test/exclusion"
)

// A Crew is the calls of Run for one group of shards. It checks each start of a shard's function.
type Crew struct {
	// Starts counts the functions that have started, and LastStart is when the latest did.
	Starts    int
	LastStart time.Duration

	// WindUp returns how long a function takes to return once it is told to.
	WindUp func() time.Duration
	// Started, if set, sees each function start.
	Started func(*Stint)

	w       *World
	workers []*Worker
	owners  map[ownerTerm]*process
}

type ownerTerm struct {
	key, id string
	token   int64
}

// groupName is that of every crew's group.
const groupName = "group"

// NewCrew returns a crew with no workers.
func (w *World) NewCrew() *Crew {
	return &Crew{
		WindUp: func() time.Duration { return 0 },
		w:      w, owners: make(map[ownerTerm]*process),
	}
}

// A Worker is one call of Run, and the [shards.Host] of its part of the machine.
type Worker struct {
	crew   *Crew
	proc   *process
	group  shards.Group
	worker *shards.Worker
	stints map[int]*Stint
	left   bool
}

// A Stint is one call of a shard's function.
type Stint struct {
	by      *Worker
	shard   int
	token   int64
	session alg.Session

	stopped, returned bool
	lost              error
}

// Join starts a call of Run on a running node.
func (c *Crew) Join(n *Node, count int) *Worker {
	p := n.proc
	k := &Worker{crew: c, proc: p, group: shards.Group{Name: groupName, Count: count}, stints: make(map[int]*Stint)}
	c.workers = append(c.workers, k)
	p.do(func() {
		c.w.logf("%s runs %d shards", n.ID, count)
		k.worker = p.Service.Shards().Join(k.group, n.ID+"'s label", k)
	})
	return k
}

// Leave cancels the call.
func (k *Worker) Leave() {
	k.left = true
	k.proc.do(func() {
		if k.worker == nil { // the process was paused, and has yet to join
			k.proc.later(1, k.Leave)
		} else {
			k.worker.Leave(errors.New("cancelled"))
		}
	})
}

// active reports whether the worker should have a share.
func (k *Worker) active() bool {
	return !k.left && k.proc.alive() && k.crew.w.view.Has(k.proc.Session())
}

// Owned returns how many of its functions run, and have not been told to stop.
func (k *Worker) Owned() (owned int) {
	for _, s := range k.stints {
		if !s.stopped {
			owned++
		}
	}
	return owned
}

// active returns the workers that should have a share.
func (c *Crew) active() []*Worker {
	return slices.DeleteFunc(slices.Clone(c.workers), func(k *Worker) bool { return !k.active() })
}

// Balanced reports whether the active workers, if there are any, own every shard in even shares.
func (c *Crew) Balanced() bool {
	workers, total := c.active(), 0
	for _, k := range workers {
		least := k.group.Count / len(workers)
		if owned := k.Owned(); owned < least || owned > least+1 {
			return false
		}
		total += k.Owned()
	}
	return len(workers) == 0 || total == workers[0].group.Count
}

// String names the function's node.
func (s *Stint) String() string { return s.by.proc.String() }

func (k *Worker) ownsAny() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(k.stints)), k.owns)
}

// owns reports whether no other function may start on the keys of a shard. After Close its function is
// waited for while the lease lasts. Otherwise that must have heard of its loss, unless it is paused.
func (k *Worker) owns(shard int) bool {
	switch s, p := k.stints[shard], k.proc; {
	case s == nil || !p.alive() || errors.Is(s.lost, errs.ErrLost):
		return false
	case s.lost != nil:
		return p.leased() && p.Session() == s.session && p.w.view.Has(s.session)
	default:
		return p.leased() || !p.paused()
	}
}

// Start implements [shards.Host], and checks that no key has two owners.
func (k *Worker) Start(shard int, token int64) {
	c, w := k.crew, k.crew.w
	w.logf("%s owns shard %d of %d with token %d", k.proc, shard, k.group.Count, w.short(token))
	if k.stints[shard] != nil || shard >= k.group.Count {
		w.failf("%s starts shard %d of %d, which it can't", k.proc, shard, k.group.Count)
	}
	for _, other := range c.workers {
		if other.owns(shard) || other.group != k.group && other.ownsAny() {
			w.breach(fmt.Errorf("%s starts shard %d of %d while %s, with the count %d, has some of its keys",
				k.proc, shard, k.group.Count, other.proc, other.group.Count))
		}
	}
	s := &Stint{by: k, shard: shard, token: token, session: k.proc.Session()}
	w.breach(w.shardKeys.grant(k.group.Count, shard, token))
	k.stints[shard] = s
	c.owners[ownerTerm{k.group.OwnerKey(shard), k.proc.node.ID, token}] = k.proc
	c.Starts, c.LastStart = c.Starts+1, w.now
	if c.Started != nil {
		c.Started(s)
	}
}

// keyTokens checks that the tokens of each key of a group rise. Under another count, a key may have been in any shard.
type keyTokens struct {
	count          int // of the last grant
	byShard        map[int]int64
	floor, highest int64 // before that count, and so far
}

func (t *keyTokens) grant(count, shard int, token int64) error {
	if count != t.count {
		t.count, t.floor, t.byShard = count, t.highest, make(map[int]int64)
	}
	if last := max(t.floor, t.byShard[shard]); token <= last {
		return fmt.Errorf("shard %d has the token %d after %d: %w", shard, token, last, exclusion.ErrToken)
	}
	t.byShard[shard], t.highest = token, max(t.highest, token)
	return nil
}

// returnAfter has the function return, unless it has by then.
func (s *Stint) returnAfter(d time.Duration) {
	k := s.by
	k.proc.later(d, func() {
		if !s.returned {
			k.crew.w.logf("%s's function for shard %d returns", s, s.shard)
			s.returned = true
			delete(k.stints, s.shard)
			k.worker.Finish(s.shard)
		}
	})
}

// Stop implements [shards.Host].
func (k *Worker) Stop(shard int, reason error) {
	if s := k.stints[shard]; !s.stopped {
		k.crew.w.logf("%s must stop shard %d: %v", s, shard, reason)
		s.stopped = true
		s.returnAfter(k.crew.WindUp())
	}
}

// Lost implements [shards.Host], and checks promise 4.
func (k *Worker) Lost(shard int, reason error) {
	w, n, s := k.crew.w, k.proc.node, k.stints[shard]
	withItsLease := s.lost == nil && errors.Is(reason, errs.ErrLost) && !errors.Is(reason, errs.ErrRevoked)
	if !errors.Is(s.lost, errs.ErrLost) { // Close does not bring back a hold that has been revoked
		s.lost = reason
	}
	k.Stop(shard, reason)
	if withItsLease && (w.mayLose != nil && !w.mayLose(n) || w.contact.keptMajority(k.proc)) {
		w.failf("%s lost shard %d although it reached a majority", n.ID, shard)
	}
}

// Overrun implements [shards.Host].
func (k *Worker) Overrun(shard int) {
	if s := k.stints[shard]; s == nil || !s.stopped {
		k.crew.w.failf("%s is blamed for shard %d, which it has not been told to stop", k.proc, shard)
	}
}

// Disagreed implements [shards.Host].
func (k *Worker) Disagreed(t shards.Tally) { k.crew.w.logf("%s: %s", k.proc, t.Disagreement()) }

// Left implements [shards.Host].
func (k *Worker) Left(error) { k.left = true }
