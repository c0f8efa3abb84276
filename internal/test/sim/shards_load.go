package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/service/leader"
	"github.com/peerlock/peerlock/internal/service/locks"
	"github.com/peerlock/peerlock/internal/service/shards"
	"github.com/peerlock/peerlock/internal/service/survey"
)

// shardChance is the part of the seeds that have shards. A test's flag may raise it.
var shardChance = 0.1

// A shardLoad is an exploration's calls of Run and of Owner. A nil one has none.
type shardLoad struct {
	*Crew
	x     *exploration
	group shards.Group
	over  bool // no more workers start

	// The chances of what happens only while faults are drawn.
	leaving, disagreeing, failing, revoking float64

	watches []*ownerWatch
}

func drawShardLoad(x *exploration) *shardLoad {
	w := x.World
	if !w.chance(shardChance) {
		return nil
	}
	l := &shardLoad{
		Crew: w.NewCrew(), x: x, group: shards.Group{Name: groupName, Count: pick(w, 1, 2, 3, 5, 8)},
		leaving: pick(w, 0, 0.1, 0.4), disagreeing: pick(w, 0, 0.4),
		failing: pick(w, 0, 0, 0.3), revoking: pick(w, 0, 0, 0.2),
	}
	l.WindUp = func() time.Duration {
		if x.rough {
			return w.upTo(pick(w, 0, w.Delay, w.TTL/8, 2*w.TTL))
		}
		return w.upTo(w.Delay)
	}
	l.Started = l.trouble
	return l
}

// trouble may have a function return by itself, or its shard revoked.
func (l *shardLoad) trouble(s *Stint) {
	x := l.x
	if x.rough && x.chance(l.failing) {
		s.returnAfter(x.upTo(x.TTL / 2))
	}
	if x.rough && x.chance(l.revoking) {
		x.After(x.upTo(x.TTL/2), func() {
			if running := x.running(); x.rough && len(running) > 0 {
				p, q := pick(x.World, running...).proc, survey.Query{Name: l.group.LockName(s.shard), Revoke: s.token}
				p.do(func() { p.Service.Survey(q, func([]locks.Holder) {}) })
			}
		})
	}
}

// employ gives a node workers, for all its processes.
func (l *shardLoad) employ(n *Node) {
	if l == nil {
		return
	}
	for range pick(l.w, 1, 1, 1, 2) {
		l.work(n, nil)
	}
}

// work keeps one call of Run going on a node, and now and then replaces it.
func (l *shardLoad) work(n *Node, k *Worker) {
	x := l.x
	x.After(x.upTo(x.TTL/2), func() {
		switch {
		case l.over || n.proc == nil && n.replica != nil:
			return
		case n.proc == nil || n.proc.paused() || n.proc.Stopped() != nil:
		case k == nil || k.left || k.proc != n.proc:
			count := l.group.Count
			if x.rough && x.chance(l.disagreeing) {
				count = 1 + x.rand.IntN(8)
			}
			k = l.Join(n, count)
			l.watch(n.proc)
		case x.rough && x.chance(l.leaving):
			k.Leave()
		}
		l.work(n, k)
	})
}

// finish demands balance, true answers and least movement of a calm cluster, and then stops the workers.
func (l *shardLoad) finish() {
	if l == nil {
		return
	}
	l.over = true
	for _, k := range l.workers {
		if k.group != l.group {
			k.Leave()
		}
	}
	l.demandRest()
	if l.windingUp() { // its worker can't be given that shard, so balance could need a second move
		l.demand("the functions of lost shards to return", func() bool { return !l.windingUp() })
		l.demandRest()
	}
	l.checkChange()
	l.checkListing()
	for _, k := range l.workers {
		k.Leave()
	}
	l.demand("every shard's function to return", func() bool {
		return !slices.ContainsFunc(l.workers, func(k *Worker) bool { return len(k.stints) > 0 && k.proc.alive() })
	})
	for _, ow := range l.watches {
		p := ow.proc
		p.do(func() { p.Service.Shards().Owners().Unwatch(p.Now()-shards.OwnerLinger, ow.key) })
	}
	l.demand("every shard to be released", func() bool {
		hasWorkers := func(n *Node) bool { return len(n.proc.Service.Shards().Tallies()) > 0 }
		return !slices.ContainsFunc(l.x.running(), hasWorkers)
	})
}

func (l *shardLoad) demand(what string, cond func() bool) {
	l.x.demand(what, 20*l.x.TTL, func() bool {
		l.x.operate()
		return cond()
	})
}

// demandRest waits until the shares are even, every watcher knows the owner, and nothing has moved for a TTL.
func (l *shardLoad) demandRest() {
	since := l.w.now
	l.demand("the shards to be shared evenly, and to rest", func() bool {
		if !l.Balanced() || slices.ContainsFunc(l.watches, (*ownerWatch).wrong) {
			since = l.w.now
		}
		return l.w.now-max(since, l.LastStart) >= l.w.TTL
	})
}

// windingUp reports whether a worker has a function that was told to stop, and has not returned.
func (l *shardLoad) windingUp() bool {
	return slices.ContainsFunc(l.active(), func(k *Worker) bool { return len(k.stints) > k.Owned() })
}

// checkChange has a worker come or go, and checks that only what balance needs is moved.
func (l *shardLoad) checkChange() {
	x, workers := l.x, l.active()
	if x.err != nil || len(workers) == 0 {
		return
	}
	view, starts, needed := x.view, l.Starts, l.group.Count/(len(workers)+1)
	if k := pick(x.World, workers...); len(workers) > 1 && x.chance(0.5) {
		needed = k.Owned()
		k.Leave()
	} else {
		l.Join(k.proc.node, l.group.Count)
	}
	l.demandRest()
	// A link that was flooded may still have a backlog of old orders.
	if moved := l.Starts - starts; !x.burst && x.undisturbed("the moves of shards", view) && moved != needed {
		x.failf("%d shards moved, and %d had to", moved, needed)
	}
}

// checkListing demands that some node comes to list every worker, with what it owns.
func (l *shardLoad) checkListing() {
	var (
		asker *process
		right bool
	)
	l.demand("a true list of the workers", func() bool {
		if running := l.x.running(); !right && len(running) > 0 && (asker == nil || !asker.alive()) {
			p := pick(l.w, running...).proc
			asker = p
			p.do(func() {
				p.Service.Shards().List(func(tallies []shards.Tally) { asker, right = nil, l.describes(tallies) })
			})
		}
		return right
	})
}

func (l *shardLoad) describes(tallies []shards.Tally) bool {
	for _, k := range l.active() {
		owned := k.Owned()
		want := shards.Tally{Group: l.group, ID: k.proc.node.ID, Admitted: true, Share: owned, Owned: owned}
		i := slices.Index(tallies, want)
		if i < 0 {
			return false
		}
		tallies = slices.Delete(tallies, i, i+1)
	}
	return len(tallies) == 0
}

// An ownerWatch is one process's knowledge of the last shard's owner, which is the first to move.
type ownerWatch struct {
	load  *shardLoad
	proc  *process
	key   string
	owner leader.Leader
}

func (l *shardLoad) watch(p *process) {
	if slices.ContainsFunc(l.watches, func(ow *ownerWatch) bool { return ow.proc == p }) {
		return
	}
	ow := &ownerWatch{load: l, proc: p, key: l.group.OwnerKey(l.group.Count - 1)}
	l.watches = append(l.watches, ow)
	p.do(func() {
		if err := p.Service.WatchOwner(ow.key, ow.changed); err != nil {
			l.w.failf("%v", err)
		}
	})
}

// changed checks that the owner has had the shard under that token. Its own node hears just before its function starts.
func (ow *ownerWatch) changed(owner leader.Leader) {
	ow.owner = owner
	by := ow.load.owners[ownerTerm{ow.key, owner.ID, owner.Term}]
	if owner.Term != 0 && !owner.Self && (by == nil || by == ow.proc || owner.Label != owner.ID+"'s label") {
		ow.load.w.breach(fmt.Errorf("%s is told that %s is owned by %+v", ow.proc, ow.key, owner))
	}
}

func (ow *ownerWatch) wrong() bool {
	l, token := ow.load, int64(0)
	for _, k := range l.active() {
		if s := k.stints[l.group.Count-1]; s != nil && !s.stopped {
			token = s.token
		}
	}
	return ow.proc.alive() && l.w.view.Has(ow.proc.Session()) && ow.owner.Term != token
}
