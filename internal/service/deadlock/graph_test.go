package deadlock

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/service/directory"
	"github.com/peerlock/peerlock/internal/service/locks"
)

func lock(name string) locks.Stake { return locks.Stake{Name: name} }
func read(name string) locks.Stake { return locks.Stake{Name: name, Shared: true} }

func permits(weight, size int, token int64) locks.Stake {
	return locks.Stake{Kind: locks.Semaphore, Name: "s", Weight: weight, Size: size, Token: token}
}

// A waiter is one node with one wait. Those later in a list are younger.
type waiter struct {
	holds        []locks.Stake
	wants        locks.Stake
	behindWriter bool
}

func waits(holds, wants locks.Stake) waiter { return waiter{holds: []locks.Stake{holds}, wants: wants} }

func edgesOf(waiters []waiter) (edges []entry) {
	for i, w := range waiters {
		for j, hold := range w.holds {
			e := &Edge{
				Node:         fmt.Sprint("n", i),
				Holds:        hold,
				Wants:        w.wants,
				BehindWriter: w.behindWriter,
				Clock:        int64(i),
			}
			edges = append(
				edges,
				entry{ID: directory.ID{Publisher: alg.Session(i + 1), Serial: int64(j)}, Key: hold.Key(), Value: e},
			)
		}
	}
	return edges
}

func searched(edges []entry) *graph {
	g := newGraph(edges)
	for len(g.suspects) > 0 {
		g.search(1)
	}
	return g
}

func victims(edges []entry) (indexes []int) {
	for _, c := range searched(edges).cycles {
		indexes = append(indexes, int(c.victim.clock))
	}
	return indexes
}

func TestVictims(t *testing.T) {
	a, b, c := lock("a"), lock("b"), lock("c")
	for name, test := range map[string]struct {
		waiters []waiter
		want    []int
	}{
		"a chain":         {[]waiter{waits(a, b), waits(b, c)}, nil},
		"the youngest":    {[]waiter{waits(a, b), waits(c, a), waits(b, c)}, []int{2}},
		"not one behind":  {[]waiter{waits(a, b), waits(b, a), waits(c, a)}, []int{1}},
		"another kind":    {[]waiter{waits(a, locks.Stake{Kind: locks.Role, Name: "b"}), waits(b, a)}, nil},
		"readers share":   {[]waiter{waits(read("a"), b), waits(b, read("a"))}, nil},
		"behind a writer": {[]waiter{{[]locks.Stake{read("a")}, read("a"), true}}, []int{0}},
		"any one reader":  {[]waiter{waits(read("a"), c), waits(read("a"), b), waits(b, a)}, []int{2}},
		"two cycles": {
			[]waiter{waits(b, a), waits(read("a"), b), waits(read("a"), c), waits(c, b)}, []int{1, 3},
		},
		"permits to spare": {[]waiter{waits(permits(1, 3, 1), a), waits(a, permits(2, 3, 0))}, nil},
		"too few permits":  {[]waiter{waits(permits(2, 3, 1), a), waits(a, permits(2, 3, 0))}, []int{1}},
		"a larger size":    {[]waiter{waits(permits(2, 9, 1), a), waits(a, permits(2, 3, 0))}, []int{1}},
		"one hold, two waits": {
			[]waiter{waits(permits(1, 3, 1), a), waits(permits(1, 3, 1), a), waits(a, permits(2, 3, 0))}, nil,
		},
		"all hold one": {[]waiter{
			waits(permits(1, 3, 1), permits(1, 3, 0)), waits(permits(1, 3, 2), permits(1, 3, 0)),
			waits(permits(1, 3, 3), permits(1, 3, 0)),
		}, []int{2}},
		"freed by an older victim": {[]waiter{
			waits(permits(1, 3, 1), permits(2, 3, 0)), waits(permits(1, 3, 2), permits(2, 3, 0)),
			waits(permits(1, 3, 3), permits(1, 3, 0)),
		}, []int{1}},
		"first in line": {[]waiter{waits(permits(0, 0, 9), permits(3, 3, 9))}, nil},
		"behind a heavy one": {
			[]waiter{waits(permits(0, 0, 9), permits(3, 3, 9)), waits(permits(1, 3, 1), permits(1, 3, 0))}, []int{1},
		},
	} {
		if got := victims(edgesOf(test.waiters)); !slices.Equal(got, test.want) {
			t.Errorf("%s: the victims are %v, want %v", name, got, test.want)
		}
	}
}

func TestTheErrorSpellsTheCycleFromItsVictim(t *testing.T) {
	role := locks.Stake{Kind: locks.Role, Name: "r\n"}
	cycles := searched(
		edgesOf([]waiter{waits(read("a"), role), waits(role, permits(2, 3, 0)), waits(permits(2, 3, 1), lock("a"))}),
	).cycles
	want := `peerlock: deadlock: "n2" holds 2 of the 3 permits of semaphore "s" and waits for lock "a"; ` +
		`"n0" holds read lock "a" and waits for role "r\n"; ` +
		`"n1" holds role "r\n" and waits for 2 of the 3 permits of semaphore "s"`
	if got := spell(cycles[0].edges).Error(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// Victims must free all the others, each proof must be a deadlock by itself, and a node must
// reach the same verdict on its wait from only what that leads to.
func TestRandomGraphs(t *testing.T) {
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		stake := func(token int64) locks.Stake {
			if r.IntN(4) == 0 {
				return permits(1+r.IntN(2), 4, token)
			}
			return locks.Stake{Name: fmt.Sprint(r.IntN(6)), Shared: r.IntN(2) == 0}
		}
		waiters := make([]waiter, 1+r.IntN(8))
		for i := range waiters {
			waiters[i] = waiter{
				[]locks.Stake{stake(int64(2*i + 1)), stake(int64(2*i + 2))}[:1+r.IntN(2)],
				stake(0),
				false,
			}
		}
		edges := edgesOf(waiters)
		g, all := searched(edges), victims(edges)
		for _, c := range g.cycles {
			if len(victims(c.edges)) == 0 || rankOf(c.edges[0]) != c.victim {
				t.Fatalf("seed %d: no proof: %v", seed, spell(c.edges))
			}
		}
		for own := range g.waits {
			seen, _ := g.reach(own, func(entry) bool { return true })
			part := slices.DeleteFunc(
				slices.Clone(edges),
				func(e entry) bool { return !slices.Contains(seen, rankOf(e)) },
			)
			if slices.Contains(victims(part), int(own.clock)) != slices.Contains(all, int(own.clock)) {
				t.Fatalf("seed %d: the nodes disagree on %v", seed, own)
			}
		}
		failed := func(e entry) bool { return slices.Contains(all, int(e.Value.Clock)) }
		if left := victims(slices.DeleteFunc(edges, failed)); left != nil {
			t.Fatalf("seed %d: %v are left", seed, left)
		}
	}
}

// Every holder of a full semaphore asks for one more permit.
func BenchmarkSearchACrowd(b *testing.B) {
	const size = 1000
	crowd := []waiter{waits(permits(0, 0, size+1), permits(1, size, size+1))}
	for i := range int64(size) {
		crowd = append(crowd, waits(permits(1, size, i+1), permits(1, size, 0)))
	}
	for edges := edgesOf(crowd); b.Loop(); {
		if got := victims(edges); len(got) != 1 {
			b.Fatalf("the victims are %v", got)
		}
	}
}

// convoy returns waits that each stand behind the one before, as in locking hand over hand.
func convoy(length int) (waiters []waiter) {
	for i := range length {
		waiters = append(waiters, waits(lock(fmt.Sprint(i+1)), lock(fmt.Sprint(i))))
	}
	return waiters
}

func TestAConvoyIsReducedInLinearTime(t *testing.T) {
	const length = 3000
	for _, order := range []func([]rank){func([]rank) {}, slices.Reverse[[]rank]} {
		g := newGraph(edgesOf(convoy(length)))
		waits := slices.SortedFunc(maps.Keys(g.waits), rank.compare)
		order(waits)
		if stuck, cost := g.reduce(waits); len(stuck) > 0 || cost > 4*length {
			t.Errorf("%d waits are stuck, after a look at %d edges", len(stuck), cost)
		}
	}
}
