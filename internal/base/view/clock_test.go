package view

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestRangesFollowTheTimeOfDayAndNeverRunFarAhead(t *testing.T) {
	r, unix := rand.New(rand.NewPCG(1, 2)), 1_800_000_000*time.Second
	floorAt := func(unix time.Duration) int64 {
		floor, _ := new(View).NextRange(unix, DefaultRange, false)
		return floor
	}
	var v View
	widest := int64(0)
	for i := range 20_000 {
		unix += Gap + time.Duration(r.Int64N(1<<(i/1000*2)))%time.Second
		floor, ceiling := v.NextRange(unix, DefaultRange, r.IntN(4) > 0)
		if floor < max(v.Ceiling, floorAt(unix)) || ceiling < floor+DefaultRange ||
			ceiling > floorAt(unix+time.Second) || floor%Step != 0 {
			t.Fatalf("at %v, the range %d to %d follows %d to %d", unix, floor, ceiling, v.Floor, v.Ceiling)
		}
		v.Floor, v.Ceiling, widest = floor, ceiling, max(widest, ceiling-floor)
	}
	if widest != maxAhead*DefaultRange {
		t.Errorf("the widest range had %d ticks", widest/Step)
	}
}

func TestAClockTicksInStepsWithinItsRange(t *testing.T) {
	var c Clock
	c.Enter(&View{Floor: 4 * Step, Ceiling: 8 * Step})
	c.Witness(5*Step + 1)
	for _, want := range []int64{6 * Step, 7 * Step, 0} {
		if got, ok := c.Tick(); got != want || ok != (want != 0) || !c.Low() {
			t.Errorf("got %d, %v; want %d", got, ok, want)
		}
	}
}

// Each lock takes two ticks, and each new view 50 ms. Other views come now and then.
func TestTheWidestRangesOutlastAnOutageOfHalfARegistryLease(t *testing.T) {
	const locksPerSecond, outage, reach = 50_000, 7500 * time.Millisecond, 650 * time.Millisecond
	r, unix := rand.New(rand.NewPCG(1, 2)), 1_800_000_000*time.Second
	var v View
	var c Clock
	var dueAt, churnedAt time.Duration
	for range 10_000 {
		unix += Gap
		c.Witness(c.Now() + int64(2*locksPerSecond*Gap.Seconds())*Step)
		floor, ceiling, restocks := v.WidestRange(unix, DefaultRange, reach)
		if dueAt == 0 && (restocks || c.Low()) {
			dueAt = unix + 50*time.Millisecond
		}
		churn := r.IntN(300) == 0 || unix-churnedAt == Gap && r.IntN(4) > 0
		if churn {
			churnedAt = unix
		}
		if churn || dueAt != 0 && unix >= dueAt {
			if limit, _ := new(View).NextRange(unix+reach, DefaultRange, false); floor < v.Ceiling ||
				ceiling <= floor || ceiling > limit {
				t.Fatalf("the range %d to %d follows %d to %d, and must end by %d",
					floor, ceiling, v.Floor, v.Ceiling, limit)
			}
			v.Floor, v.Ceiling, dueAt = floor, ceiling, 0
			c.Enter(&v)
		}
		if left := (v.Ceiling - c.Now()) / Step / 2; v.Ceiling != 0 && unix-churnedAt > time.Second &&
			float64(left) < locksPerSecond*outage.Seconds() {
			t.Fatalf("%v after the last other view, %d locks are left", unix-churnedAt, left)
		}
	}
}
