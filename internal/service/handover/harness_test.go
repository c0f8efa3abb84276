package handover

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/algorithms/lin"
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/journal"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/control"
	"github.com/peerlock/peerlock/internal/service/ledger"
	"github.com/peerlock/peerlock/store"
)

// A member's session ends in the member's number, and its tens are the view in which it joined.
const (
	memberA, memberB, memberC alg.Session = 11, 12, 13
	silent, rival             alg.Session = 18, 19 // clients
)

// A coordinator is one Lin member, with the test in the place of all other nodes.
type coordinator struct {
	*Handover
	self    alg.Session
	journal journal.Journal
	disk    map[uint64][]byte
	view    *view.View
	inbox   []func() // deliveries from itself
	sent    map[alg.Session][]alg.Message
	told    map[alg.Session][]control.Message
	stamp   int64
}

func startCoordinator(t *testing.T, self alg.Session, disk map[uint64][]byte) *coordinator {
	c := &coordinator{
		self: self, disk: make(map[uint64][]byte),
		sent: make(map[alg.Session][]alg.Message), told: make(map[alg.Session][]control.Message),
	}
	var stored []store.Record
	for key, value := range disk {
		c.disk[key], stored = value, append(stored, store.Record{Key: key, Value: value})
	}
	votes, err := ledger.Load(&c.journal, stored)
	if err != nil {
		t.Fatal(err)
	}
	c.Handover = New(Config{Requester: c, Ledger: votes, Send: c.send, SendControl: c.sendControl})
	return c
}

func (c *coordinator) send(to alg.Session, m alg.Message) {
	if to == c.self {
		c.inbox = append(c.inbox, func() { c.Receive(to, c.view.Number, m) })
	} else {
		c.sent[to] = append(c.sent[to], m)
	}
}

func (c *coordinator) sendControl(to alg.Session, m control.Message) {
	if to == c.self {
		c.inbox = append(c.inbox, func() { c.ReceiveControl(to, m) })
	} else {
		c.told[to] = append(c.told[to], m)
	}
}

func (*coordinator) Declare(alg.Mutex) compact.Task { return func() bool { return false } }
func (*coordinator) Wanted(alg.Request, bool)       {}
func (*coordinator) Enter(alg.Request)              {}

func viewOf(number, epoch uint64, members ...alg.Session) *view.View {
	v := &view.View{Number: number, Epoch: epoch, Settings: view.Settings{Replicas: 3, VirtualNodes: 16}}
	for _, id := range slices.Sorted(slices.Values(append([]alg.Session{silent, rival}, members...))) {
		s := view.Session{ID: id, Node: fmt.Sprint(id % 10), Joined: uint64(id / 10)}
		if slices.Contains(members, id) {
			s.Store = peer.StoreID(id % 10)
		}
		v.Sessions = append(v.Sessions, s)
	}
	for _, id := range members {
		s := v.Session(id)
		v.Members = append(v.Members, view.Member{ID: s.Node, Store: s.Store, Latest: s.Joined})
	}
	return v
}

func seatsOf(members ...alg.Session) []alg.Seat {
	return lin.Backend.Seats(viewOf(0, 0, members...).Peers())
}

func (c *coordinator) run() {
	for again := true; again; again = len(c.inbox) > 0 || c.Behind() || c.journal.Ready() {
		for ; len(c.inbox) > 0; c.inbox = c.inbox[1:] {
			c.inbox[0]()
		}
		if c.journal.Ready() {
			for _, r := range c.journal.Take(0) {
				if c.disk[r.Key] = r.Value; r.Value == nil {
					delete(c.disk, r.Key)
				}
			}
			c.journal.Done(0)
			c.Stored()
		}
		c.Work(math.MaxInt)
	}
}

func (c *coordinator) hear(from alg.Session, m alg.Message) {
	c.Receive(from, c.view.Number, m)
	c.run()
}

func (c *coordinator) hearControl(from alg.Session, m control.Message) {
	c.ReceiveControl(from, m)
	c.run()
}

func (c *coordinator) pass(d time.Duration) {
	c.Advance(c.now + d)
	c.cfg.Ledger.Advance(c.now)
	c.run()
}

// install hands over a view, in which all but the silent client declare.
func (c *coordinator) install(v *view.View) {
	c.view = v
	c.Install(v, c.self, &lin.Backend)
	for _, s := range v.Sessions {
		if s.ID != silent && s.ID != c.self {
			c.hear(s.ID, alg.Message{Kind: alg.Declared})
		}
	}
}

func (c *coordinator) request(from alg.Session, kind alg.Kind, name string) alg.Request {
	c.stamp++
	r := alg.Request{Name: name, Stamp: alg.Stamp{Time: c.stamp, Session: from}}
	c.hear(from, alg.Message{Kind: kind, Request: r})
	return r
}

func (c *coordinator) voted(r alg.Request) bool {
	return slices.ContainsFunc(
		c.sent[r.Stamp.Session],
		func(m alg.Message) bool { return m.Kind == alg.Grant && m.Same(r) },
	)
}

// grants reports whether the rival gets a vote for name at once.
func (c *coordinator) grants(name string) bool {
	r := c.request(rival, alg.Ask, name)
	defer c.hear(rival, alg.Message{Kind: alg.Release, Request: r})
	return c.voted(r)
}

func (c *coordinator) tell(from alg.Session, r control.Report, names ...string) {
	for _, name := range names {
		c.hearControl(from, about(control.MayHold, silent, name))
	}
	m := about(control.Reported, silent, "")
	r.Names += len(names)
	m.Report = &r
	c.hearControl(from, m)
}

// ownReport asks for the coordinator's report on an epoch, and returns the last one sent.
func (c *coordinator) ownReport(epoch uint64) (r control.Report, names []string) {
	c.hearControl(memberC, about(control.AskReport, silent, ""))
	var pending []string
	for _, m := range c.told[memberC] {
		switch m.Kind {
		case control.MayHold:
			pending = append(pending, m.Name)
		case control.Reported:
			if m.Report.Author == c.self && m.Report.Epoch == epoch {
				r, names = *m.Report, pending
			}
			pending = nil
		}
	}
	return r, names
}

// settledCoordinator returns member a in an epoch in which all have declared.
func settledCoordinator(t *testing.T) *coordinator {
	a := startCoordinator(t, memberA, nil)
	a.install(viewOf(1, 1, memberA, memberB, memberC))
	a.hear(silent, alg.Message{Kind: alg.Declared})
	return a
}
