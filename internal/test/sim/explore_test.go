package sim

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	first = flag.Uint64("first", 0, "the first seed")
	seeds = flag.Uint64("seeds", 3200, "how many seeds")
	only  = flag.Bool("registry", false, "run only those of the seeds that have a registry")
	seed  = flag.Int64("seed", -1, "a seed for TestReplay")
)

// totals add up over runs, and so do those of different ranges of seeds.
type totals struct {
	seeds, registry, failed, grants, steps int
	reached                                [paths]int
	finals, skipped                        map[string]int
}

func (s *totals) add(w *World) {
	count := func(n *int, happened bool) {
		if happened {
			*n++
		}
	}
	s.seeds, s.grants, s.steps = s.seeds+1, s.grants+w.Grants, s.steps+int(w.steps)
	count(&s.registry, w.fleet != nil)
	count(&s.failed, w.Err() != nil)
	for p, taken := range w.Reached {
		count(&s.reached[p], taken)
	}
	for _, f := range w.Finals {
		s.finals[f.Name]++
		if f.Skipped {
			s.skipped[f.Name]++
		}
	}
}

func (s *totals) String() string {
	var b strings.Builder
	line := func(n int, what string) { fmt.Fprintf(&b, "\ntotal %12d %s", n, what) }
	line(s.seeds, "seeds")
	line(s.registry, "seeds with a registry")
	line(s.failed, "seeds failed")
	line(s.grants, "grants checked")
	line(s.steps, "steps")
	for p := range paths {
		line(s.reached[p], "runs: "+p.String())
	}
	for _, name := range slices.Sorted(maps.Keys(s.finals)) {
		line(s.finals[name]-s.skipped[name], "final checks made: "+name)
		line(s.skipped[name], "final checks skipped: "+name)
	}
	return b.String()
}

func TestSeeds(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1600))
	var (
		next, failures atomic.Uint64
		workers        sync.WaitGroup
		mu             sync.Mutex
		sum            = totals{finals: make(map[string]int), skipped: make(map[string]int)}
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < *seeds && failures.Load() < 5; i = next.Add(1) - 1 {
				if _, registry := drawConfig(*first + i); *only && !registry {
					continue
				}
				w := Explore(*first+i, nil)
				if w.Err() != nil {
					failures.Add(1)
					t.Error(report(*first + i))
				}
				mu.Lock()
				sum.add(w)
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	t.Logf("of %d seeds from %d:%v", *seeds, *first, &sum)
	if t.Failed() {
		return
	}
	for p := range paths {
		if sum.reached[p] == 0 && (!*only || WentAlone <= p && p <= RecordPutBack) {
			t.Errorf("never reached: %v", p)
		}
	}
	for name, all := range sum.finals {
		if skipped := sum.skipped[name]; skipped > all/4 {
			t.Errorf("%d of %d final checks were skipped: %s", skipped, all, name)
		}
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(64) {
		var a, b bytes.Buffer
		traced, quiet := Explore(seed, &a), Explore(seed, nil)
		Explore(seed, &b)
		if !bytes.Equal(a.Bytes(), b.Bytes()) || traced.Now() != quiet.Now() || traced.Grants != quiet.Grants {
			t.Errorf("seed %d ran differently the second time", seed)
		}
	}
}

func TestReplay(t *testing.T) {
	if *seed < 0 {
		t.Skip("give -seed to see one run's trace")
	}
	if err := Explore(uint64(*seed), t.Output()).Err(); err != nil {
		t.Error(err)
	}
}

func report(seed uint64) string {
	var trace strings.Builder
	err := Explore(seed, &trace).Err()
	lines := strings.Split(trace.String(), "\n")
	replay := fmt.Sprintf("go test ./internal/test/sim -v -run Replay -seed %d -jobs=%v -shards %v",
		seed, alwaysJobs, shardChance)
	return fmt.Sprintf("seed %d: %v\nreplay: %s\n%s\n       ...\n%s",
		seed, err, replay, lines[0], strings.Join(lines[max(len(lines)-25, 1):], "\n"))
}
