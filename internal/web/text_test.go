package web

import (
	"testing"
	"time"
)

func TestBrief(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0 µs", 999 * time.Microsecond: "999 µs", 1600 * time.Microsecond: "1.6 ms",
		999 * time.Millisecond:  "999 ms",
		9990 * time.Millisecond: "10 s", 61 * time.Second: "1 min 1 s", 61 * time.Minute: "1 h 1 min",
		49 * time.Hour: "2 d 1 h",
	} {
		if got := brief(d); got != want {
			t.Errorf("%v: got %q, want %q", d, got, want)
		}
	}
}
