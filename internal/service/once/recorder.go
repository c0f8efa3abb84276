package once

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/view"
)

// maxPending bounds the requests that await a view. The excess is sent again.
const maxPending = 2 * view.MaxJobs

// A Recorder is a member's side: it puts requests into views, and answers them. It stores
// nothing, since requests are repeated.
type Recorder struct {
	send    func(to alg.Session, replies []Reply)
	pending []Request
	known   map[Request]bool // those that are pending
}

// NewRecorder returns a Recorder that answers through send.
func NewRecorder(send func(to alg.Session, replies []Reply)) *Recorder {
	return &Recorder{send: send, known: make(map[Request]bool)}
}

// Receive takes the requests of a node whose view is no newer than v.
func (rec *Recorder) Receive(v *view.View, requests []Request) {
	var replies []Reply
	for _, r := range requests[:min(len(requests), maxWindow)] {
		switch reply := judge(v, r); {
		case r.Kind < Claim || r.Kind > Forget || r.Token <= 0:
		// Room may have been made under another name's lock, so a refusal awaits a fresh view.
		case reply.Verdict != pending && reply.Verdict != Full:
			replies = append(replies, reply)
		case !rec.known[r] && len(rec.pending) < maxPending:
			rec.pending, rec.known[r] = append(rec.pending, r), true
		}
	}
	rec.answer(replies)
}

// Wanted reports whether a request awaits a view.
func (rec *Recorder) Wanted() bool { return len(rec.pending) > 0 }

// Plan brings the jobs of the next view up to date, once its sessions are settled.
func (rec *Recorder) Plan(next *view.View) {
	next.Jobs = slices.DeleteFunc(slices.Clone(next.Jobs), func(j view.Job) bool { return j.Reserved != 0 && !next.Has(j.Reserved) })
	for _, r := range rec.pending {
		if judge(next, r).Verdict == pending {
			apply(next, r)
		}
	}
}

// Install answers the requests that a new view has decided.
func (rec *Recorder) Install(v *view.View) {
	var replies []Reply
	rec.pending = slices.DeleteFunc(rec.pending, func(r Request) bool {
		reply := judge(v, r)
		if reply.Verdict != pending {
			replies = append(replies, reply)
			delete(rec.known, r)
		}
		return reply.Verdict != pending
	})
	rec.answer(replies)
}

// answer sends each session its replies together.
func (rec *Recorder) answer(replies []Reply) {
	bySession := make(map[alg.Session][]Reply)
	for _, r := range replies {
		bySession[r.Request.Session] = append(bySession[r.Request.Session], r)
	}
	for _, r := range replies {
		to := r.Request.Session
		for batch := range slices.Chunk(bySession[to], maxWindow) {
			rec.send(to, batch)
		}
		delete(bySession, to)
	}
}
