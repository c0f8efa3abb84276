package algorithms_test

import (
	"slices"
	"testing"

	alg "github.com/peerlock/peerlock/algorithms"
)

// Requests in these tests are told apart by their times.
func writer(time int64, s alg.Session) alg.Request {
	return alg.Request{Name: "n", Stamp: alg.Stamp{Time: time, Session: s}}
}

func reader(time int64, s alg.Session) alg.Request {
	r := writer(time, s)
	r.Shared = true
	return r
}

func expect[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// admit lets in all that can go in, and returns their times.
func admit(qs *alg.Queues) (times []int64) {
	q := qs.Get("n")
	for r, ok := q.Next(); ok; r, ok = q.Next() {
		q.Admit()
		times = append(times, r.Stamp.Time)
	}
	return times
}

func TestAppendKeepsArrivalOrderAndInsertStampOrder(t *testing.T) {
	var appended, inserted alg.Queues
	for _, r := range []alg.Request{reader(3, 1), reader(1, 2), reader(2, 3)} {
		appended.Append(r)
		inserted.Insert(r)
	}
	expect(t, "appended", admit(&appended), 3, 1, 2)
	expect(t, "inserted", admit(&inserted), 1, 2, 3)
}

func TestInsertBreaksATieBySession(t *testing.T) {
	var qs alg.Queues
	qs.Insert(writer(1, 9))
	qs.Insert(writer(1, 4))
	if r, ok := qs.Get("n").Next(); !ok || r != writer(1, 4) {
		t.Fatalf("next is %v, %v", r, ok)
	}
}

func TestReadersShareButDoNotOvertakeAWriter(t *testing.T) {
	var qs alg.Queues
	for _, r := range []alg.Request{reader(1, 1), reader(2, 2), writer(3, 3), reader(4, 4)} {
		qs.Append(r)
	}
	expect(t, "at first", admit(&qs), 1, 2)
	qs.Remove(reader(1, 1))
	expect(t, "with one reader left", admit(&qs))
	qs.Remove(reader(2, 2))
	expect(t, "with none", admit(&qs), 3)
	qs.Remove(writer(3, 3))
	expect(t, "after the writer", admit(&qs), 4)
}

func TestRemoveForgetsARequestOnceAndThenItsName(t *testing.T) {
	var qs alg.Queues
	holder, waiter := writer(2, 1), writer(1, 2)
	qs.Hold(holder)
	qs.Insert(waiter)
	expect(t, "behind a younger holder", admit(&qs))
	removed := []bool{
		qs.Remove(writer(2, 2)),
		qs.Remove(waiter),
		qs.Remove(waiter),
		qs.Remove(holder),
		qs.Remove(holder),
	}
	expect(t, "removed", removed, false, true, false, true, false)
	if q := qs.Get("n"); q != nil {
		t.Fatalf("an unused name keeps %+v", q)
	}
}

func TestOrphansAreTheDeadSessionsRequests(t *testing.T) {
	var qs alg.Queues
	elsewhere := writer(2, 1)
	elsewhere.Name = "other"
	qs.Hold(writer(5, 1))
	qs.Append(writer(3, 2))
	qs.Append(writer(1, 3))
	qs.Append(elsewhere)
	var freed []alg.Request
	free := func(r alg.Request) {
		freed = append(freed, r)
		qs.Remove(r)
	}
	only2 := func(s alg.Session) bool { return s == 2 }
	expect(t, "with all alive", []bool{qs.Orphans(func(alg.Session) bool { return true }, free)()}, false)
	task := qs.Orphans(only2, free)
	qs.Append(writer(7, 4)) // of a session that has joined since
	expect(t, "one at a time", []bool{task(), task(), task(), task()}, true, true, true, false)
	expect(t, "freed", freed, writer(5, 1), elsewhere, writer(1, 3))
}

// A prober records whom it is told to probe.
type prober struct {
	alg.Env
	holders []alg.Session
}

func (p *prober) Probe(holder alg.Session, _ alg.Request) { p.holders = append(p.holders, holder) }

func TestATryLockProbesEachFirstHolderOnce(t *testing.T) {
	var qs alg.Queues
	var env prober
	try := writer(4, 4)
	try.Try = true
	qs.Hold(reader(1, 1))
	qs.Hold(reader(2, 2))
	qs.Append(writer(3, 3))
	qs.Append(try)
	q := qs.Get("n")

	q.Probe(&env)
	q.Probe(&env)
	expect(t, "probed", env.holders, 1)
	qs.Remove(reader(1, 1))
	q.Probe(&env)
	expect(t, "after the first holder left", env.holders, 1, 2)
	qs.Remove(try)
	qs.Remove(reader(2, 2))
	admit(&qs)
	q.Probe(&env)
	expect(t, "after the TryLock gave up", env.holders, 1, 2)
}
