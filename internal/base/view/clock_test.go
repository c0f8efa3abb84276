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

// Views come as fast as they may, and each range is used up.
func TestNoRangeOutrunsTheCeilingThatWasForetold(t *testing.T) {
	const start = 1_800_000_000 * time.Second
	for _, lead := range []time.Duration{0, time.Hour} {
		v := View{Ceiling: tokenAt(start + lead)}
		foretold := max(v.Ceiling, CeilingAt(start))
		for passed := time.Duration(0); passed < 10*time.Second; passed += Gap {
			v.Floor, v.Ceiling = v.NextRange(start+passed, DefaultRange, true)
			if limit := CeilingAfter(foretold, passed); v.Ceiling > limit {
				t.Fatalf("after %v, a range ends at %d, above %d", passed, v.Ceiling, limit)
			}
		}
	}
}
