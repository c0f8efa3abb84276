package once

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/view"
)

func TestACalendarFindsItsLatestTickInFewCalls(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		// Bursts of ticks, with long gaps.
		ticks := []time.Duration{1}
		for range 20 * maxWalk {
			gap := time.Second
			if random.IntN(10*maxWalk) == 0 {
				gap = time.Duration(random.Int64N(int64(1000 * time.Hour)))
			}
			ticks = append(ticks, ticks[len(ticks)-1]+gap)
		}
		calls := 0
		calendar := Calendar(func(after time.Duration) time.Duration {
			calls++
			if i, _ := slices.BinarySearch(ticks, after+1); i < len(ticks) {
				return ticks[i]
			}
			return 0
		})
		now := 1 + time.Duration(random.Int64N(2*int64(ticks[len(ticks)-1])))
		next, _ := slices.BinarySearch(ticks, now+1)
		if got, ok := calendar.Current(view.Job{Seq: 1}, now, now); !ok || got != ticks[next-1] || calls > 2*maxWalk {
			t.Fatalf("at %v: %v, %v after %d calls; want %v", now, got, ok, calls, ticks[next-1])
		}
	}
}

func TestAPeriodAgreesWithTimeTruncate(t *testing.T) {
	random, epoch := rand.New(rand.NewPCG(1, 2)), time.Unix(0, 0)
	for range 1000 {
		length := MinPeriod + time.Duration(random.Int64N(1<<random.IntN(62)))
		p, now := Period{length, epoch.Truncate(length).Sub(epoch)}, time.Duration(random.Int64N(1<<61))
		want := epoch.Add(now).Truncate(length).Sub(epoch)
		if got, _ := p.Current(view.Job{Unproven: 1}, now, now); got != want || p.Next(now) != want+length {
			t.Fatalf("every %v, at %v: %v and then %v; want %v", length, now, got, p.Next(now), want)
		}
	}
}

func TestPausesDoubleWithinTheirBounds(t *testing.T) {
	for _, k := range []struct {
		failures  int
		gap, want time.Duration
	}{
		{1, time.Hour, time.Second}, {4, time.Hour, 8 * time.Second}, {1 << 30, Never, longestPause},
		{1, 1600 * time.Millisecond, 100 * time.Millisecond}, {9, time.Minute, 15 * time.Second},
	} {
		if got := pauseAfter(k.failures, k.gap); got != k.want {
			t.Errorf("%+v: got %v", k, got)
		}
	}
}
