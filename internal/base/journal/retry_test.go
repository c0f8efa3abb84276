package journal

import (
	"testing"
	"time"

	"github.com/peerlock/peerlock/store"
)

func TestAFailedCommitIsRepeatedBeneathNewerChanges(t *testing.T) {
	var j Journal
	j.Resume(7)
	failed := j.Put(1, []byte("kept"))
	j.Put(2, []byte("old"))
	j.Put(3, []byte("erased"))
	j.Take(0)
	j.Failed()
	j.Put(2, []byte("new"))
	j.Erase(3, failed) // it may have reached the disk
	if j.Ready() || !j.Slow(0, time.Hour) {
		t.Fatal("a store that has failed is in use")
	}
	j.Retry()
	take(t, &j, store.Record{Key: 1, Value: []byte("kept")}, store.Record{Key: 2, Value: []byte("new")},
		store.Record{Key: 3})
	if j.Durable(failed) || j.Last() != 7 {
		t.Fatal("the failed commit counts as stored")
	}
	if j.Done(0); !j.Durable(failed) || j.Slow(0, time.Hour) {
		t.Error("the repeated commit does not count")
	}
}

func TestAStoreThatFailsWhileIdleHasNothingToRepeat(t *testing.T) {
	var j Journal
	j.Failed()
	if j.Retry(); j.Ready() {
		t.Fatal("a commit is ready")
	}
	j.Put(1, []byte("next"))
	take(t, &j, store.Record{Key: 1, Value: []byte("next")})
}
