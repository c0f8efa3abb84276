package once

import (
	"testing"
	"time"
)

const noon = 20_000*24*time.Hour + 12*time.Hour

func TestAScheduleTriesEachPeriodOnce(t *testing.T) {
	s := Schedule{Period: time.Minute}
	if wait, tick := s.Wait(0, noon+time.Second), s.Tick(noon+time.Second); wait > 0 || tick != noon {
		t.Errorf("it starts in %v, with the tick %v", wait, tick-noon)
	}
	s.Tried(0, noon+time.Second, 0)
	if wait := s.Wait(time.Second, noon+2*time.Second); wait != 58*time.Second {
		t.Errorf("after a failure it waits %v", wait)
	}
	if wait := s.Wait(time.Second, noon+time.Hour); wait > 0 {
		t.Errorf("after a jump it waits %v", wait)
	}
}

func TestAScheduleCountsOnFromATickInTheFuture(t *testing.T) {
	const tomorrow = noon + 24*time.Hour
	s := Schedule{Period: time.Minute}
	if !s.Tried(time.Second, noon, tomorrow) || s.Tried(time.Second, noon, tomorrow) {
		t.Error("it must warn once")
	}
	if wait := s.Wait(2*time.Second, noon+time.Second); wait != 59*time.Second {
		t.Errorf("it waits %v", wait)
	}
	for _, c := range []struct {
		now, last time.Duration
		ok        bool
	}{{time.Minute, tomorrow, false}, {61 * time.Second, tomorrow, true}, {61 * time.Second, tomorrow + time.Minute, false}} {
		if tick, ok := s.CountOn(c.now, c.last); ok != c.ok || tick != c.last+time.Minute {
			t.Errorf("%+v: got %v, %v", c, tick, ok)
		}
	}
}
