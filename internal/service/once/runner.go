package once

import (
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

// A node has only so many requests in flight, so that they can't hold up its heartbeats.
const (
	maxWindow      = 128
	maxWindowBytes = 8 << 10 // of their names
)

// RunnerConfig is a Runner's inputs and effects.
type RunnerConfig struct {
	Resend  time.Duration
	Session func() alg.Session
	// Send sends requests to the members.
	Send func([]Request)
}

// A Runner is a holder's side: it sees this node's requests through.
type Runner struct {
	cfg    RunnerConfig
	runs   map[int64]*Run // by token
	asking []*Run
}

// A Run is what one hold of a name's lock asks for, one request after another.
type Run struct {
	request  Request
	done     func(Reply) // nil unless it awaits a reply
	resendAt peer.Time
	reserved bool // its claim has only kept the name's place
}

// NewRunner returns a Runner with nothing to do.
func NewRunner(cfg RunnerConfig) *Runner { return &Runner{cfg: cfg, runs: make(map[int64]*Run)} }

// Open starts a run under a lock that the node holds. Close must follow.
func (rn *Runner) Open(name string, token int64) *Run {
	r := &Run{request: Request{Name: name, Session: rn.cfg.Session(), Token: token}}
	rn.runs[token] = r
	return r
}

// Ask makes a run's next request, and calls done with the reply, which must not call the Runner.
func (rn *Runner) Ask(r *Run, kind Kind, seq int64, done func(Reply)) {
	if rn.runs[r.request.Token] != r {
		done(Reply{Verdict: Lost})
		return
	}
	rn.withdraw(r)
	r.request.Kind, r.request.Seq, r.done, r.resendAt = kind, seq, done, 0
	rn.asking = append(rn.asking, r)
}

func (rn *Runner) withdraw(r *Run) {
	if r.done != nil {
		r.done, rn.asking = nil, slices.DeleteFunc(rn.asking, func(other *Run) bool { return other == r })
	}
}

// Close ends a run. A request that has had no reply may still take effect.
func (rn *Runner) Close(r *Run) {
	if rn.runs[r.request.Token] != r {
		return
	}
	if rn.withdraw(r); r.reserved {
		rn.Ask(r, Abandon, 0, func(Reply) { delete(rn.runs, r.request.Token) })
	} else {
		delete(rn.runs, r.request.Token)
	}
}

// Work sends the requests that are due.
func (rn *Runner) Work(now peer.Time) {
	var due []Request
	bytes := 0
	for _, r := range rn.asking[:min(len(rn.asking), maxWindow)] {
		if bytes += len(r.request.Name); bytes > maxWindowBytes {
			break
		}
		if now >= r.resendAt {
			due, r.resendAt = append(due, r.request), now+rn.cfg.Resend
		}
	}
	if due != nil {
		rn.cfg.Send(due)
	}
}

// Receive takes the replies of a member whose view is no newer than this node's.
func (rn *Runner) Receive(replies []Reply) {
	for _, reply := range replies {
		req := reply.Request
		claimed := req.Kind == Claim && reply.Verdict == Granted
		reserved := claimed && reply.Job.Reserved != 0
		switch r := rn.runs[req.Token]; {
		case req.Session != rn.cfg.Session() || reply.Verdict == pending || reply.Verdict > Lost:
		case r == nil && reserved && len(rn.runs) < view.MaxJobs: // the claim has outlived its run
			r = rn.Open(req.Name, req.Token)
			r.reserved = true
			rn.Close(r)
		case r != nil && r.done != nil && r.request == req:
			done := r.done
			if rn.withdraw(r); claimed {
				r.request.Claimed = reply.Job.Claimed
			}
			r.reserved = reserved
			done(reply)
		}
	}
}

// End follows the end of the session. The view that drops it voids all that it has asked for.
func (rn *Runner) End() {
	asking := rn.asking
	rn.asking = nil
	clear(rn.runs)
	for _, r := range asking {
		r.done(Reply{Verdict: Lost})
	}
}
