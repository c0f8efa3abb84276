package journal

import (
	"testing"
	"time"
)

func TestAStoreIsSlowUntilACommitIsQuick(t *testing.T) {
	const limit = 10
	var j Journal
	begin := func(now time.Duration) {
		j.Put(ViewKey, []byte("view"))
		j.Take(now)
	}
	expect := func(what string, now time.Duration, slow bool) {
		t.Helper()
		if j.Slow(now, limit) != slow {
			t.Errorf("%s: want Slow to be %v", what, slow)
		}
	}
	expect("idle", 100, false)
	begin(100)
	expect("within the limit", 109, false)
	expect("stalled", 110, true)
	j.Done(110)
	begin(200)
	expect("after a slow commit", 200, true)
	j.Done(201)
	expect("after a quick one", 300, false)
	begin(300)
	j.Failed()
	expect("after a failure", 300, true)
}
