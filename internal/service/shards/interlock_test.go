package shards

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/peerlock/peerlock/internal/service/locks"
)

// A table grants calls that don't conflict, in any order.
type table struct{ waiting, held []*locks.Call }

func (t *table) Lock(c *locks.Call) { t.waiting = append(t.waiting, c) }

func (t *table) Unlock(c *locks.Call) {
	isThis := func(other *locks.Call) bool { return other == c }
	t.waiting, t.held = slices.DeleteFunc(t.waiting, isThis), slices.DeleteFunc(t.held, isThis)
}

// grant grants one call, and reports whether it could.
func (t *table) grant(r *rand.Rand) bool {
	for _, i := range r.Perm(len(t.waiting)) {
		c := t.waiting[i]
		conflicts := func(h *locks.Call) bool { return h.Name == c.Name && (!h.Shared || !c.Shared) }
		if !slices.ContainsFunc(t.held, conflicts) {
			t.waiting, t.held = slices.Delete(t.waiting, i, i+1), append(t.held, c)
			c.Caller.Granted(1)
			return true
		}
	}
	return false
}

// race has the workers try to enter until nothing more can be granted, and returns how many are inside.
func (t *table) race(r *rand.Rand, workers ...*Worker) (inside int) {
	for again := true; again; again = t.grant(r) {
		inside = 0
		for _, w := range workers {
			if w.interlock.enter() {
				inside++
			}
		}
	}
	return inside
}

func TestTheInterlockAdmitsOneCountAtATime(t *testing.T) {
	for seed := range uint64(200) {
		r, locks := rand.New(rand.NewPCG(seed, 0)), new(table)
		ss, count := New(Config{Locks: locks}), 1+r.IntN(MaxCount)
		join := func(count int) *Worker { return ss.Join(Group{"g", count}, "", nil) }
		first, same, other := join(count), join(count), join(1+((count-1)^1<<(seed%countBits)))
		if seed%2 == 0 && locks.race(r, first, other) > 1 {
			t.Fatalf("seed %d: two counts have entered together", seed)
		}
		other.interlock.leave()
		if locks.race(r, first, same) != 2 || locks.race(r, other) != 0 {
			t.Fatalf("seed %d: the workers inside are not those with the first count", seed)
		}
		first.interlock.leave()
		same.interlock.leave()
		if locks.race(r, other) != 1 {
			t.Fatalf("seed %d: the next count can't enter", seed)
		}
	}
}
