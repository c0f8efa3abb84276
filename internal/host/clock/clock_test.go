package clock

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestFollowsFakeTimeExactly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New()
		var want time.Duration
		for _, d := range []time.Duration{0, 1, time.Millisecond, 1000 * time.Hour} {
			time.Sleep(d)
			if want += d; c.Now() != want {
				t.Fatalf("Now() = %v, want %v", c.Now(), want)
			}
		}
	})
}

func TestCountsSuspendsAndNothingElse(t *testing.T) {
	const s, us, before = time.Second, time.Microsecond, time.Hour
	kernel, asked := before, false
	c := newClock(func() time.Duration { asked = true; return kernel })
	for _, step := range []struct {
		name                             string
		monotonic, wall, suspended, want time.Duration
		asks                             bool
	}{
		{"in step", 1 * s, 1*s + 900*us, 0, 1 * s, false},
		{"wall clock set forward", 2 * s, 50 * s, 900 * us, 2 * s, true},
		{"wall clock set back", 3 * s, 3 * s, 0, 3 * s, true},
		{"suspend", 4 * s, 64 * s, 60 * s, 64 * s, true},
		{"in step again", 5 * s, 65 * s, 60 * s, 65 * s, false},
		{"low sample", 6 * s, 70 * s, 59 * s, 66 * s, true},
		{"suspend with wall clock set back", 7 * s, 0, 70 * s, 77 * s, true},
	} {
		kernel, asked = before+step.suspended, false
		if got := c.at(step.monotonic, step.wall); got != step.want || asked != step.asks {
			t.Errorf("%s: got %v, asked %t; want %v, %t", step.name, got, asked, step.want, step.asks)
		}
	}
}

func TestEveryReaderSeesASuspend(t *testing.T) {
	var kernel atomic.Int64
	c := newClock(func() time.Duration { return time.Duration(kernel.Load()) })
	var readers sync.WaitGroup
	for slept := time.Second; slept < 500*time.Second; slept += time.Second {
		kernel.Store(int64(slept))
		for range 4 {
			readers.Go(func() {
				if got := c.at(0, slept); got != slept {
					t.Errorf("got %v after sleeping for %v", got, slept)
				}
			})
		}
		readers.Wait()
	}
}

func TestRealTimeNeverDecreases(t *testing.T) {
	c := New()
	for last := c.Now(); last < 2*jitter; {
		now := c.Now()
		if now < last {
			t.Fatalf("%v came after %v", now, last)
		}
		last = now
	}
}

func BenchmarkNow(b *testing.B) {
	c := New()
	for b.Loop() {
		c.Now()
	}
}
