package once

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/locks"
)

// A Kind is something that a node can ask of the records.
type Kind uint8

// The kinds of request.
const (
	Read  Kind = iota + 1
	Write      // replace the record with the request's
	Erase
	Page // list the records of one part, from the name after the request's
)

// A Revision identifies one state of a name's record, or of its absence. Versions alone could
// repeat after a restore, so it has the writer's token too.
type Revision struct {
	Token   int64
	Version uint64
}

func revisionOf(j view.Job) Revision { return Revision{j.Token, j.Version} }

// A Request is repeated until it is answered.
type Request struct {
	Kind Kind
	Job  view.Job // only its name, except in a Write
	Seen Revision // that a Write or an Erase replaces
	Part int      // of a Page

	// The Runner fills these in.
	ID     uint64
	Server peer.StoreID // the one member that acts, if the records are in a registry
}

func read(name string) Request { return Request{Kind: Read, Job: view.Job{Name: name}} }

func write(seen, next view.Job) Request {
	return Request{Kind: Write, Job: next, Seen: revisionOf(seen)}
}

func erase(seen view.Job) Request {
	return Request{Kind: Erase, Job: view.Job{Name: seen.Name}, Seen: revisionOf(seen)}
}

func (r *Request) changes() bool { return r.Kind == Write || r.Kind == Erase }

// beginsTry reports whether r would record that a try has begun.
func (r *Request) beginsTry() bool { return r.Kind == Write && r.Job.Open() }

func (r *Request) endsTry() bool { return r.Kind == Write && !r.Job.Open() }

func (r *Request) valid() bool {
	return Read <= r.Kind && r.Kind <= Page && 0 <= r.Part && r.Part < keyCount && storable(r.Job)
}

func storable(j view.Job) bool {
	return len(j.Name) <= locks.MaxName && len(j.Error) <= view.MaxJobError
}

// A Verdict is how a request has ended.
type Verdict uint8

// The verdicts.
const (
	pending  Verdict = iota // it can be carried out, and has not been yet
	Done                    // it has been carried out
	Conflict                // the record has another revision
	Full                    // there is no room for the name
	Failed                  // the registry has failed, so the request must be repeated
)

// A Reply answers a request.
type Reply struct {
	ID      uint64
	Verdict Verdict
	Trouble string // why it has Failed

	// View is that from which a member answers, or 0 if the answer is the registry's.
	View uint64

	// Job is the record as it now is. For a name that has none it is blank, but for its revision.
	Job   view.Job
	Found bool
	Dead  bool // it has an open try, whose session is over

	// These answer a Page. Its tries that are dead have been counted as failures.
	Jobs  []view.Job
	More  bool // this part has further names
	Parts int
}

//go:generate go run ../../base/codec/generate Message stored

// A Message is a datagram between a node and a member.
type Message struct {
	Session  alg.Session // that asks
	Requests []Request
	Replies  []Reply
}
