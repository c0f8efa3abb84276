package shards

import (
	"errors"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/service/locks"
)

// A request is one of a worker's calls for a lock. It only notes the outcome, since a caller must not
// call the table. A nil request is one that has not been made.
type request struct {
	call    locks.Call
	worker  *Worker
	changed func()

	token int64
	err   error // why the wait or the hold has ended
}

func (r *request) granted() bool { return r != nil && r.token != 0 }
func (r *request) holds() bool   { return r.granted() && r.err == nil }

// Granted implements [locks.Caller].
func (r *request) Granted(token int64) {
	r.token = token
	r.changed()
}

// Failed implements [locks.Caller]. A lock that is lost can be had again, but a refusal would be repeated.
func (r *request) Failed(err error) {
	r.err = err
	r.changed()
	if !errors.Is(err, errs.ErrLost) {
		r.worker.Leave(err)
	}
}

func (w *Worker) locks() Locks { return w.shards.cfg.Locks }

func (w *Worker) ask(call locks.Call, changed func()) *request {
	r := &request{call: call, worker: w, changed: changed}
	r.call.Caller = r
	w.locks().Lock(&r.call)
	return r
}

// The numbers of a group's own locks.
const (
	chiefLock byte = iota
	deputyLock
	firstBitLock // and those that follow are the interlock's
)

func (w *Worker) askGroup(number byte, shared bool) *request {
	name := string([]byte{number}) + w.group.Name
	return w.ask(locks.Call{Kind: locks.Group, Name: name, Shared: shared}, w.schedule)
}

// drop unlocks or withdraws a request, if it has been made.
func (w *Worker) drop(r **request) {
	if *r != nil {
		w.locks().Unlock(&(*r).call)
		*r = nil
	}
}
