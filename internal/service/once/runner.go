package once

import (
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

// A node has only so many requests in flight, so that they can't hold up its heartbeats.
const (
	maxWindow      = 256
	maxWindowBytes = 16 << 10
)

// maxBacklog bounds the requests that gather while callers keep giving up on a registry that takes no writes.
const maxBacklog = 1024

// maxTrouble bounds the text of a registry's error in a reply.
const maxTrouble = 512

// RunnerConfig is a Runner's inputs and effects.
type RunnerConfig struct {
	Resend  time.Duration
	View    func() *view.View
	Session func() alg.Session
	Reaches func(peer.StoreID) bool
	// Send sends a message to every member.
	Send func(*Message)
}

// A Runner sees a node's requests through, across its sessions.
type Runner struct {
	cfg     RunnerConfig
	lastID  uint64
	tickets compact.Map[uint64, *Ticket]

	// Each key has a queue, and they take turns. So a key's requests travel together, and share a write.
	queues [keyCount]compact.List[*Ticket]
	turn   int

	flight      compact.List[*Ticket] // oldest first, as the queues are
	resting     compact.List[*Ticket] // have failed, and leave their room in flight to others until they are repeated
	flightBytes int
	trouble     string
}

// A Ticket is a request that has not been answered yet.
type Ticket struct {
	request Request
	done    func(Reply)
	place   compact.Element[*Ticket]

	sends    int
	resendAt peer.Time
	trouble  string

	// The members that have answered from their views since the members last changed, and the newest answer.
	answered       []peer.StoreID
	membersVersion uint64
	newest         Reply
}

// Trouble returns the last failure of the registry that the request has met, or "".
func (t *Ticket) Trouble() string { return t.trouble }

// weight is about the bytes of the request or its reply.
func (t *Ticket) weight() int {
	if t.request.Kind == Page {
		return maxWindowBytes / 2
	}
	return size(t.request.Job)
}

// NewRunner returns a Runner with nothing to do.
func NewRunner(cfg RunnerConfig) *Runner { return &Runner{cfg: cfg} }

// Ask queues a request, and calls done with its reply, whose verdict is not [Failed].
func (rn *Runner) Ask(r Request, done func(Reply)) *Ticket {
	rn.lastID++
	r.ID = rn.lastID
	t := &Ticket{request: r, done: done}
	t.place.Value = t
	rn.tickets.Set(r.ID, t)
	rn.queues[r.part()].Push(&t.place)
	return t
}

// Abandon says that nobody waits for a ticket's reply. A change is seen through all the same, for
// as long as the node runs. If that begins a try, the try is then taken back, or it would count as a death.
// Past [maxBacklog] only the ends of tries are, since each of those follows a write that was answered.
func (rn *Runner) Abandon(t *Ticket) {
	t.done = func(Reply) {}
	switch r := &t.request; {
	case !r.changes(), r.beginsTry() && t.sends == 0, !r.endsTry() && rn.tickets.Len() > maxBacklog:
		rn.remove(t)
	case r.beginsTry():
		t.done = func(reply Reply) {
			if reply.Verdict == Done {
				rn.Ask(withdrawal(reply.Job), func(Reply) {})
			}
		}
	}
}

func (rn *Runner) remove(t *Ticket) {
	rn.unlist(t)
	rn.tickets.Delete(t.request.ID)
}

// unlist takes a ticket out of the list that it is in.
func (rn *Runner) unlist(t *Ticket) {
	if rn.flight.Has(&t.place) {
		rn.flightBytes -= t.weight()
	}
	t.place.Remove()
}

// End follows the end of a session, to which no more replies come. The next repeats what is in flight at once.
func (rn *Runner) End() {
	for t := range rn.flight.All() {
		t.resendAt = 0
	}
}

// Work sends the requests that are due. One that has not been answered in time goes to the back of its queue.
func (rn *Runner) Work(now peer.Time) {
	for _, sent := range [...]*compact.List[*Ticket]{&rn.flight, &rn.resting} {
		for sent.Len() > 0 && now >= sent.Front().resendAt {
			t := sent.Front()
			rn.unlist(t)
			rn.queues[t.request.part()].Push(&t.place)
		}
	}
	if !rn.canSend() || rn.cfg.Session() == 0 {
		return
	}
	servers := slices.DeleteFunc(view.Voters(rn.cfg.View().Members), func(s peer.StoreID) bool {
		return !rn.cfg.Reaches(s)
	})
	var due []Request
	for ; len(servers) > 0 && rn.canSend(); rn.turn = (rn.turn + 1) % keyCount {
		for queue := &rn.queues[rn.turn]; queue.Len() > 0 && rn.canSend(); {
			t := queue.Front()
			// Nodes agree on a key's first server, so its writes seldom race. A repeat goes to the next,
			// since one member may be cut off from the registry.
			t.request.Server = servers[(rn.turn+t.sends)%len(servers)]
			t.sends++
			t.resendAt = now + rn.cfg.Resend
			rn.flight.Push(&t.place)
			rn.flightBytes += t.weight()
			due = append(due, t.request)
		}
	}
	if due != nil {
		rn.cfg.Send(&Message{Session: rn.cfg.Session(), Requests: due})
	}
}

// canSend reports whether a request is queued, and there is room for one in flight.
func (rn *Runner) canSend() bool {
	queued := rn.tickets.Len() - rn.flight.Len() - rn.resting.Len()
	return queued > 0 && rn.flight.Len() < maxWindow && rn.flightBytes < maxWindowBytes
}

// Receive takes the replies of a voter whose view is no newer than this node's.
func (rn *Runner) Receive(from peer.StoreID, m *Message) {
	for _, reply := range m.Replies {
		t := rn.tickets.Get(reply.ID)
		if t == nil || !reply.fits(&t.request) {
			continue
		}
		if reply.Verdict == Failed {
			rn.noteTrouble(t, reply.Trouble)
			continue
		}
		if final, ok := t.count(rn.cfg.View(), from, reply); ok {
			rn.remove(t)
			t.done(final)
		}
	}
}

func (rn *Runner) noteTrouble(t *Ticket, trouble string) {
	const hiccup = 3 // sends, which is one to each member
	if rn.flight.Has(&t.place) {
		rn.unlist(t)
		rn.resting.Push(&t.place)
	}
	t.trouble = trouble
	if t.sends > hiccup {
		rn.trouble = trouble
	}
}

// TakeTrouble returns a failure of the registry that has held a request up since the last call, or "".
func (rn *Runner) TakeTrouble() (trouble string) {
	trouble, rn.trouble = rn.trouble, ""
	return trouble
}

// fits reports whether a member could have given this reply to r.
func (reply *Reply) fits(r *Request) bool {
	switch {
	case reply.Verdict == Failed:
		return len(reply.Trouble) <= maxTrouble
	case r.Kind == Page:
		return reply.Verdict == Done && reply.Parts <= keyCount && view.ValidJobs(reply.Jobs) &&
			(!reply.More || len(reply.Jobs) > 0 && reply.Jobs[0].Name > r.Job.Name)
	}
	return Done <= reply.Verdict && reply.Verdict <= Full && reply.Job.Name == r.Job.Name && storable(reply.Job)
}

// count takes one member's reply, and returns the request's answer once it has one.
func (t *Ticket) count(v *view.View, from peer.StoreID, reply Reply) (final Reply, ok bool) {
	if reply.View == 0 {
		return reply, true
	}
	if t.membersVersion != v.MembersVersion {
		t.answered, t.membersVersion, t.newest = nil, v.MembersVersion, Reply{}
	}
	if !slices.Contains(t.answered, from) {
		t.answered = append(t.answered, from)
	}
	if reply.View > t.newest.View {
		t.newest = reply
	}
	return t.newest, len(t.answered) > len(view.Voters(v.Members))/2
}
