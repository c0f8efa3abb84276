package journal

import (
	"reflect"
	"testing"

	"github.com/peerlock/peerlock/store"
)

func take(t *testing.T, j *Journal, want ...store.Record) {
	t.Helper()
	if !j.Ready() {
		t.Fatal("no commit is ready")
	}
	if got := j.Take(0); !reflect.DeepEqual(got, want) {
		t.Fatalf("the commit is %v, want %v", got, want)
	}
}

func TestACommitHasEachKeysLastValueInOrder(t *testing.T) {
	var j Journal
	if j.Ready() || j.Busy() || !j.Durable(0) {
		t.Fatal("a new journal has work to do")
	}
	for i, key := range []uint64{3, 1, 2, 3} {
		j.Put(key, []byte{byte(i)})
	}
	take(t, &j, store.Record{Key: 1, Value: []byte{1}}, store.Record{Key: 2, Value: []byte{2}},
		store.Record{Key: 3, Value: []byte{3}})
}

func TestAChangeDuringACommitWaitsForTheNext(t *testing.T) {
	var j Journal
	first := j.Put(1, []byte("a"))
	take(t, &j, store.Record{Key: 1, Value: []byte("a")})
	second := j.Put(1, []byte("b"))
	if j.Ready() || !j.Busy() || j.Durable(first) {
		t.Fatal("a commit in flight counts as done")
	}
	if j.Done(0); !j.Durable(first) || j.Durable(second) {
		t.Fatal("want only the first change to be durable")
	}
	take(t, &j, store.Record{Key: 1, Value: []byte("b")})
	if j.Done(0); !j.Durable(second) || j.Ready() || j.Busy() {
		t.Fatal("want everything to be durable")
	}
}

func TestEraseCancelsOnlyAPutThatStillWaits(t *testing.T) {
	var j Journal
	inFlight := j.Put(1, []byte("a"))
	j.Take(0)
	j.Erase(1, inFlight)
	j.Erase(2, j.Put(2, []byte("b")))
	j.Done(0)
	take(t, &j, store.Record{Key: 1})
}
