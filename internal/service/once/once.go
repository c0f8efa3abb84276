// Package once keeps, in the view, the highest number that has succeeded for each name.
//
// The holder of a name's lock claims the name, runs, and finishes. Each takes a view, which
// also serves all other names that are waiting. A claim whose number has succeeded already
// is skipped, and takes none.
//
// It guarantees that a claim is skipped only if its number or a higher one has succeeded and
// has not been forgotten since, and is granted only if none has. Three rules give that:
//
//   - A claim is granted by a view, which knows of every earlier finish.
//   - A finish counts only while its own claim is the name's last. So one that is delayed can't
//     land once the next holder has started, or the name has been forgotten.
//   - A member answers only from a view as new as the asker's, and the asker installs that view
//     before it goes on. So whoever forgets a name knows of the view that did so when it unlocks.
//
// It assumes that a name's tokens rise, and that a holder knows every view that the one before
// knew when it unlocked. Links see to that, by handling a message only in its sender's view.
package once

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/view"
)

// A Kind is something that the holder of a name's lock can ask for.
type Kind uint8

// The kinds of request.
const (
	Claim   Kind = iota + 1 // leave to run Seq, and a place in the view
	Finish                  // record that Seq has succeeded
	Abandon                 // give back the place of a name that has never succeeded
	Forget                  // erase the name
)

// A Request is repeated until it is answered.
type Request struct {
	Kind    Kind
	Name    string
	Seq     int64
	Session alg.Session
	Token   int64  // of the lock
	Claimed uint64 // of a Finish: the view that granted its claim
}

// A Verdict is how a request has ended.
type Verdict uint8

// The verdicts.
const (
	pending Verdict = iota // only a further view can tell
	Granted
	Skipped // the claim's number, or a higher one, has succeeded
	Full    // the view has no room for the name
	Lost    // the session has ended, or a later holder has acted
)

// A Reply answers a request, with the name's job as it then was.
type Reply struct {
	Request Request
	Verdict Verdict
	Job     view.Job
}

// A Message goes between a holder and a member.
type Message struct {
	Requests []Request
	Replies  []Reply
}

// judge answers a request from one view.
func judge(v *view.View, r Request) Reply {
	reply := Reply{Request: r}
	at, found := v.SearchJobs(r.Name)
	if found {
		reply.Job = v.Jobs[at]
	}
	j := reply.Job
	succeeded := found && j.Reserved == 0 && j.Seq >= r.Seq
	switch {
	case !v.Has(r.Session):
		reply.Verdict = Lost
	case r.Kind == Claim && succeeded:
		reply.Verdict = Skipped
	case r.Kind == Claim && j.Token == r.Token,
		r.Kind == Finish && succeeded,
		r.Kind == Abandon && (j.Reserved == 0 || j.Token != r.Token),
		r.Kind == Forget && !found:
		reply.Verdict = Granted
	case j.Token > r.Token,
		// A late copy of a claim can bring a forgotten name back with the same token.
		r.Kind == Finish && (j.Token != r.Token || j.Claimed != r.Claimed):
		reply.Verdict = Lost
	case r.Kind == Claim && !found && !v.HasRoomFor(r.Name):
		reply.Verdict = Full
	}
	return reply
}

// apply carries out a pending request, in a view that is being planned.
func apply(next *view.View, r Request) {
	at, found := next.SearchJobs(r.Name)
	if !found {
		next.Jobs = slices.Insert(next.Jobs, at, view.Job{Name: r.Name, Reserved: r.Session})
	}
	switch j := &next.Jobs[at]; r.Kind {
	case Claim:
		if j.Token, j.Claimed = r.Token, next.Number; j.Reserved != 0 {
			j.Reserved = r.Session
		}
	case Finish:
		j.Seq, j.Reserved = r.Seq, 0
	case Abandon, Forget:
		next.Jobs = slices.Delete(next.Jobs, at, at+1)
	}
}
