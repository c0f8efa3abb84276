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

func TestWhichReportsClearAName(t *testing.T) {
	seats := seatsOf(memberA, memberB, memberC)
	full := func(author alg.Session, epoch, last uint64) control.Report {
		return control.Report{
			Author:  author,
			Epoch:   epoch,
			Last:    last,
			Next:    last + 1,
			Seats:   seats,
			Granted: true,
			Carried: true,
		}
	}
	with := func(r control.Report, change func(*control.Report)) control.Report {
		change(&r)
		return r
	}
	uninformed := func(r *control.Report) { r.Carried = false }
	b, c := full(memberB, 5, 8), full(memberC, 5, 8)
	for name, k := range map[string]struct {
		reports []control.Report
		clear   bool
	}{
		"none":                                {nil, false},
		"one of three":                        {[]control.Report{b}, false},
		"two of three":                        {[]control.Report{b, c}, true},
		"two, of which one had a declaration": {[]control.Report{b, with(c, uninformed)}, true},
		"two that had none":                   {[]control.Report{with(b, uninformed), with(c, uninformed)}, false},
		"those, and two from the epoch before": {
			[]control.Report{with(b, uninformed), with(c, uninformed), full(memberB, 2, 4), full(memberC, 2, 4)}, true,
		},
		"those, and one from the epoch before": {
			[]control.Report{with(b, uninformed), with(c, uninformed), full(memberB, 2, 4)}, false,
		},
		"all the way back to its joining": {
			[]control.Report{with(full(memberB, 1, 8), uninformed), with(full(memberC, 1, 8), uninformed)}, true,
		},
		"two, but an epoch may have come since": {[]control.Report{full(memberB, 5, 7), full(memberC, 5, 7)}, false},
		"two, of which one saw the last view":   {[]control.Report{b, full(memberC, 5, 7)}, true},
		"one, and one that skipped the epoch": {
			[]control.Report{b, with(full(memberC, 2, 4), func(r *control.Report) { r.Next = 9 })}, true,
		},
		"one, and one that was still granting": {
			[]control.Report{b, with(c, func(r *control.Report) { r.Next = 0 })}, false,
		},
		"one, and one that has forgotten": {
			[]control.Report{b, with(c, func(r *control.Report) { r.Granted = false })}, false,
		},
		"one, and one whose names were lost": {
			[]control.Report{b, with(c, func(r *control.Report) { r.Names = 1 })}, false,
		},
		"one, and one that a restart has undone": {
			[]control.Report{
				with(b, func(r *control.Report) { r.Seats = seatsOf(memberA, memberB, 73) }), full(memberC, 5, 6),
			}, false,
		},
		"a declaration to another in this epoch": {
			[]control.Report{{Author: memberB, Epoch: 9, Last: 9, Seats: seatsOf(memberB, memberC, 94), Carried: true}},
			true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := startCoordinator(t, 94, nil)
			d.install(viewOf(9, 9, memberB, memberC, 94))
			waiting := d.request(rival, alg.Ask, "early")
			d.pass(time.Second)
			for _, r := range k.reports {
				d.tell(memberB, r, "held")
			}
			holdup, _ := d.Awaited()
			if d.voted(waiting) != k.clear || d.grants("free") != k.clear || d.grants("held") ||
				holdup.Known != k.clear ||
				holdup.Session.ID != silent {
				t.Errorf("the holdup is %+v, and the rival got %v", holdup, d.sent[rival])
			}
			if d.disk[journal.HandoverKey] != nil {
				t.Error("the handover is stored as complete")
			}
			if own, _ := d.ownReport(9); own.Carried || !own.Granted {
				t.Errorf("it reports %+v", own)
			}
			waiting = d.request(rival, alg.Ask, "held")
			d.hear(silent, alg.Message{Kind: alg.Declared})
			if !d.voted(waiting) || d.disk[journal.HandoverKey] == nil {
				t.Error("the declaration does not end the handover")
			}
		})
	}
}

// settledCoordinator returns member a in an epoch in which all have declared.
func settledCoordinator(t *testing.T) *coordinator {
	a := startCoordinator(t, memberA, nil)
	a.install(viewOf(1, 1, memberA, memberB, memberC))
	a.hear(silent, alg.Message{Kind: alg.Declared})
	return a
}

func TestARestartedCoordinatorRecallsItsVotesFromTheOthers(t *testing.T) {
	for _, handover := range []string{"complete", "unfinished"} {
		t.Run(handover, func(t *testing.T) {
			a := settledCoordinator(t)
			a.request(silent, alg.Ask, "first")
			a.request(silent, alg.Ask, "unlisted")
			if handover == "unfinished" {
				delete(a.disk, journal.HandoverKey)
			}
			a = startCoordinator(t, 51, a.disk)
			a.install(viewOf(5, 1, 51, memberB, memberC))
			a.pass(time.Second)
			before := control.Report{
				Author:  memberC,
				Epoch:   1,
				Last:    4,
				Seats:   seatsOf(memberA, memberB, memberC),
				Granted: true,
				Carried: true,
			}
			after := control.Report{
				Author:  memberB,
				Epoch:   1,
				Last:    5,
				Seats:   seatsOf(51, memberB, memberC),
				Granted: true,
				Carried: true,
			}
			a.tell(memberB, after, "first", "unlisted")
			a.tell(memberC, before)
			if own, _ := a.ownReport(1); a.grants("free") || own.Granted {
				t.Errorf("a report from before the restart counts: it reports %+v", own)
			}
			after.Author = memberC
			if a.tell(memberC, after); !a.grants("free") || a.grants("unlisted") {
				t.Errorf("the rival got %v", a.sent[rival])
			}
			if own, names := a.ownReport(1); !own.Granted || !slices.Contains(names, "unlisted") {
				t.Errorf("it reports %+v with %q", own, names)
			}
		})
	}
}

// No other coordinator may have heard of the earlier lock, so a wide record won't do.
func TestADeclaredLockIsReportedAfterARestart(t *testing.T) {
	a := settledCoordinator(t)
	a.request(silent, alg.Ask, "first")
	a.request(silent, alg.Held, "earlier")
	a = startCoordinator(t, 51, a.disk)
	a.install(viewOf(5, 1, 51, memberB, memberC))
	if own, names := a.ownReport(1); !own.Carried || !slices.Contains(names, "earlier") {
		t.Errorf("it reports %+v with %q", own, names)
	}
}

func TestEpochsInQuickSuccessionDoNotHideASilence(t *testing.T) {
	a := settledCoordinator(t)
	a.request(silent, alg.Ask, "held")
	for n := range uint64(2 * maxEnded) {
		a.install(viewOf(n+2, n+2, memberA, memberB, memberC))
		a.pass(view.Gap)
	}
	a.pass(2 * keep)
	a.pass(2 * keep)
	own, names := a.ownReport(1)
	if !own.Granted || !own.Carried || own.Next != 2 || !slices.Equal(names, []string{"held"}) {
		t.Errorf("it reports %+v with %q", own, names)
	}
	a.hear(silent, alg.Message{Kind: alg.Declared})
	if a.pass(2 * keep); len(a.reports.ended)+len(a.reports.dossiers) > 0 {
		t.Errorf("it still keeps %+v", a.reports)
	}
}

func TestAMemberReportsBeforeItLeavesAndThenGrantsNothing(t *testing.T) {
	a := settledCoordinator(t)
	a.request(silent, alg.Ask, "first")
	a.request(silent, alg.Ask, "held")
	answer := func(sessions ...alg.Session) {
		for _, s := range sessions {
			if a.Retire() {
				t.Fatalf("it does not wait for %d", s)
			}
			a.run()
			a.hearControl(s, control.Message{Kind: control.Present})
		}
	}
	answer(rival, memberB, memberC)
	a.pass(patience(a.view))
	answer(memberB, memberC)
	if own, names := a.ownReport(1); !a.Retire() || own.Next != never || len(names) != 2 {
		t.Errorf("it reports %+v with %q", own, names)
	}
	if a.install(viewOf(2, 1, memberA, memberB, memberC)); a.grants("free") {
		t.Error("it grants after its report")
	}
	a.install(viewOf(3, 3, memberA, memberB, memberC))
	if a.hear(silent, alg.Message{Kind: alg.Declared}); a.grants("free") {
		t.Error("it grants in a later epoch")
	}
}

func TestCallersThatGiveUpLeaveNothingBehind(t *testing.T) {
	a := startCoordinator(t, 94, nil)
	a.install(viewOf(9, 9, memberB, memberC, 94))
	a.pass(time.Second)
	for range 1000 {
		a.grants("blocked")
	}
	if b := &a.epoch.backlog; len(b.parked)+len(b.queue)+b.asks.Len() > 4 {
		t.Errorf("%d requests are still parked", len(b.parked))
	}
}

func TestRequestsKeepTheirOrderBehindABarrier(t *testing.T) {
	var b backlog
	push := func(time int64) {
		b.push(&message{rival, alg.Message{Request: alg.Request{Stamp: alg.Stamp{Time: time}}}}, true)
	}
	push(1)
	push(2)
	push(3)
	b.park(b.pop())
	b.park(b.pop())
	b.unpark()
	push(4)
	b.cancel(alg.Stamp{Time: 2})
	var order []int64
	for b.pending() {
		if m := b.pop(); m != nil {
			order = append(order, m.Stamp.Time)
		}
	}
	if !slices.Equal(order, []int64{1, 3, 4}) {
		t.Errorf("the order is %v", order)
	}
}

func TestNoRequestOvertakesThoseHeldBack(t *testing.T) {
	d := startCoordinator(t, 94, nil)
	d.install(viewOf(9, 9, memberB, memberC, 94))
	d.cfg.Ledger.RecordHeld("x", memberB) // so that its vote would need no commit
	d.run()
	first := d.request(rival, alg.Ask, "x")
	d.Receive(silent, 9, alg.Message{Kind: alg.Declared})
	if second := d.request(memberB, alg.Ask, "x"); !d.voted(first) || d.voted(second) {
		t.Errorf("the votes are %v", d.sent)
	}
}
