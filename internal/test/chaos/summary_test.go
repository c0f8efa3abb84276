package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
)

func count(history []call, match func(call) bool) (n int) {
	for _, c := range history {
		if !c.Early && match(c) { // so that a LockAll counts once
			n++
		}
	}
	return n
}

func isHold(c call) bool  { return c.Outcome == granted && c.Name != leadership && !isShard(c) }
func isShard(c call) bool { return strings.HasPrefix(c.Name, "shard/") }
func isTerm(c call) bool  { return c.Outcome == granted && c.Name == leadership }

// describe says how much of each kind a history has.
func describe(history []call) string {
	holds := func(match func(call) bool) int {
		return count(history, func(c call) bool { return isHold(c) && match(c) })
	}
	return fmt.Sprintf("%d holds (%d by clients, %d shared, %d of permits, %d by LockAll, %d lost, %d killed), "+
		"%d terms (%d of clients), %d grants of shards, %d ErrLocked and %d calls that gave up",
		count(history, isHold),
		holds(func(c call) bool { return isClient(c.Node) }),
		holds(func(c call) bool { return c.Shared }),
		holds(func(c call) bool { return c.Weight > 0 }),
		holds(func(c call) bool { return c.All }),
		holds(func(c call) bool { return c.Lost }),
		holds(func(c call) bool { return c.Killed }),
		count(history, isTerm),
		count(history, func(c call) bool { return isTerm(c) && isClient(c.Node) }),
		count(history, isShard),
		count(history, func(c call) bool { return c.Outcome == busy }),
		count(history, func(c call) bool { return c.Outcome == gaveUp && c.Name != leadership }))
}

// tableRow returns a run's row for docs/testing.md. Its fourth column is the count of
// the rarest fault.
func tableRow(algorithm peerlock.Algorithm, injected map[string]int, history []call) string {
	var rarest int
	for _, n := range injected {
		rarest = min(n, cmp.Or(rarest, n))
	}
	return fmt.Sprintf("| %v | %d | %d | %d | %d | %d | %d | %.1f s |",
		algorithm, injected["kill"], injected["stop"], rarest,
		count(history, isHold), count(history, isTerm), count(history, isShard), longestStall(history).Seconds())
}

// longestStall returns the longest time between two grants of one lock.
func longestStall(history []call) (longest time.Duration) {
	grants := map[string][]instant{}
	for _, c := range history {
		if isHold(c) {
			grants[c.Name] = append(grants[c.Name], c.Return)
		}
	}
	for _, times := range grants {
		slices.Sort(times)
		for i := 1; i < len(times); i++ {
			longest = max(longest, times[i]-times[i-1])
		}
	}
	return longest
}

func TestLongestStall(t *testing.T) {
	history := []call{
		writer(3, 70, 75), writer(1, 10, 15), writer(2, 20, 25), unheld(gaveUp, 30, 40), writer(1, 40, 45).on("b"),
		writer(1, 10, 15).on(leadership), writer(2, 900, 905).on(leadership),
	}
	if got := longestStall(history); got != 50 {
		t.Errorf("longestStall = %d, want 50", got)
	}
}
