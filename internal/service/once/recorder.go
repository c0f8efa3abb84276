package once

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/view"
)

// A Recorder is a member's side under a peer list: it puts writes into views, and answers from
// views. Writes that wait together share a view, and nothing else needs one. It stores nothing,
// since requests are repeated.
type Recorder struct {
	send    func(to alg.Session, m *Message)
	waiting inbox
}

// NewRecorder returns a Recorder that answers through send.
func NewRecorder(send func(to alg.Session, m *Message)) *Recorder { return &Recorder{send: send} }

func tableOf(v *view.View) table { return table{jobs: v.Jobs, version: v.Number, erased: v.JobsErased} }

// Receive takes the requests of a node whose view is no newer than v.
func (rec *Recorder) Receive(v *view.View, m *Message) { rec.answer(v, m.inquiries()) }

// Install answers the requests that a new view has decided.
func (rec *Recorder) Install(v *view.View) { rec.answer(v, rec.waiting.take()) }

func (rec *Recorder) answer(v *view.View, inquiries []inquiry) {
	var out outbox
	t := tableOf(v)
	for _, q := range inquiries {
		if reply := t.answer(&q.Request, v); reply.Verdict == pending {
			rec.waiting.add(q)
		} else {
			out.add(q.from, reply)
		}
	}
	out.flush(rec.send)
}

// Wanted reports whether a request awaits a view.
func (rec *Recorder) Wanted() bool { return len(rec.waiting.inquiries) > 0 }

// Plan puts the waiting writes into the next view.
func (rec *Recorder) Plan(next *view.View) {
	if rec.Wanted() {
		t := tableOf(next).next(next.Number, rec.waiting.inquiries)
		next.Jobs, next.JobsErased = t.jobs, t.erased
	}
}
