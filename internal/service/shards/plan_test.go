package shards

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// A fleet applies Plan to workers that come and go, and counts each shard's moves.
type fleet struct {
	t      *testing.T
	count  int
	names  []int // of the workers, oldest first
	hands  []Hand
	left   Share
	joined int
	owners []int
	moves  []int
}

func newFleet(t *testing.T, count, workers int) *fleet {
	f := &fleet{t: t, count: count, owners: make([]int, count), moves: make([]int, count)}
	for range workers {
		f.join()
	}
	clear(f.moves)
	return f
}

func (f *fleet) join() (moved int) {
	f.joined++
	f.names, f.hands = append(f.names, f.joined), append(f.hands, Hand{})
	return f.plan()
}

func (f *fleet) leave(name int) (moved int) {
	i := slices.Index(f.names, name)
	f.left = f.hands[i].Share
	f.names, f.hands = slices.Delete(f.names, i, i+1), slices.Delete(f.hands, i, i+1)
	for i := range f.hands {
		f.hands[i].New = 0 // the next planner does not know it
	}
	return f.plan()
}

func (f *fleet) plan() (moved int) {
	f.hands = Plan(f.count, Plan(f.count, f.hands, f.left), f.left) // a planner may plan more often than it must
	checkBalance(f.t, f.count, f.hands)
	for i, h := range f.hands {
		for _, shard := range h.Share {
			if f.owners[shard] != f.names[i] {
				f.owners[shard] = f.names[i]
				f.moves[shard]++
				moved++
			}
		}
	}
	return moved
}

func checkBalance(t *testing.T, count int, hands []Hand) {
	t.Helper()
	dealt := make([]int, count)
	for _, h := range hands {
		share := h.Share
		if least := count / len(hands); len(share) < least || len(share) > least+1 {
			t.Fatalf("one of %d workers has %d of %d shards", len(hands), len(share), count)
		}
		for _, shard := range share {
			dealt[shard]++
		}
	}
	if slices.Min(dealt) != 1 || slices.Max(dealt) != 1 {
		t.Fatalf("the shards are dealt %v times", dealt)
	}
}

func drawCount(r *rand.Rand) int { return 1 + r.IntN([]int{4, 40, 400}[r.IntN(3)]) }

func TestAnySharesAreBalancedAndThenRest(t *testing.T) {
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		count, hands := drawCount(r), make([]Hand, 2+r.IntN(12))
		for i := range hands {
			hands[i].New, hands[i].Hung = r.IntN(3), Share{uint16(r.IntN(8 * count))}
			for range r.IntN(count + 1) {
				hands[i].Share = append(hands[i].Share, uint16(r.IntN(count+2))) // some twice, and some out of range
			}
		}
		next := Plan(count, hands[1:], hands[0].Share)
		checkBalance(t, count, next)
		if again := Plan(count, next, hands[0].Share); !reflect.DeepEqual(next, again) {
			t.Fatalf("seed %d: %v moves on to %v", seed, next, again)
		}
	}
}

func TestAChangeMovesOnlyWhatBalanceNeeds(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		f := newFleet(t, drawCount(r), 1)
		for range 40 {
			var moved, needed int
			if i := r.IntN(len(f.names)); len(f.names) > 1 && r.IntN(5) < 2 {
				needed = len(f.hands[i].Share)
				moved = f.leave(f.names[i])
			} else {
				needed = f.count / (len(f.names) + 1)
				moved = f.join()
			}
			if moved != needed {
				t.Fatalf("seed %d: %d shards moved, and %d had to", seed, moved, needed)
			}
		}
	}
}

func TestARollingDeployMovesEachShardAtMostTwice(t *testing.T) {
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 0))
		workers, surge, inOrder := 2+r.IntN(11), r.IntN(2) == 0, r.IntN(2) == 0
		f := newFleet(t, drawCount(r), workers)
		for range 2 {
			clear(f.moves)
			old := slices.Clone(f.names)
			if !inOrder {
				r.Shuffle(workers, func(i, j int) { old[i], old[j] = old[j], old[i] })
			}
			for _, name := range old {
				if surge {
					f.join()
					f.leave(name)
				} else {
					f.leave(name)
					f.join()
				}
			}
			if most := slices.Max(f.moves); most > 2 {
				t.Fatalf("seed %d: one of %d shards moved %d times among %d workers", seed, f.count, most, workers)
			}
		}
	}
}

func TestTheExampleOfADeploy(t *testing.T) {
	f := newFleet(t, 5, 3)
	f.hands = []Hand{{Share: Share{0, 1}}, {Share: Share{2}}, {Share: Share{3, 4}}}
	for i, want := range []string{"[[2 0] [3 4 1]]", "[[2 0] [3 4] [1]]", "[[3 4] [1 0 2]]", "[[3 4] [1 0] [2]]"} {
		if i%2 == 0 {
			f.leave(f.names[0])
		} else {
			f.join()
		}
		var shares []Share
		for _, h := range f.hands {
			shares = append(shares, h.Share)
		}
		if got := fmt.Sprint(shares); got != want {
			t.Errorf("after step %d the shares are %s, want %s", i, got, want)
		}
	}
}

func TestAShardIsKeptFromAWorkerThatCannotStartIt(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		f := newFleet(t, drawCount(r), 2+r.IntN(4))
		hung, worker := uint16(r.IntN(f.count)), r.IntN(len(f.hands))
		f.hands[worker].Hung = Share{hung}
		if moved := f.plan(); moved > 2 || slices.Contains(f.hands[worker].Share, hung) {
			t.Fatalf("seed %d: %d shards moved, and worker %d has %+v", seed, moved, worker, f.hands[worker])
		}
		// The worker loses its lease, and comes back.
		f.leave(f.names[worker])
		owner := f.owners[hung]
		f.joined++
		f.names, f.hands = append(f.names, f.joined), append(f.hands, Hand{Hung: Share{hung}})
		f.plan()
		if f.owners[hung] != owner {
			t.Fatalf("seed %d: shard %d has moved: %+v", seed, hung, f.hands)
		}
	}
}
