package monitor

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/internal/host/mesh"
	"github.com/peerlock/peerlock/internal/service"
)

const ttl = 4 * time.Second

// A bench is a monitor of the member a, and the node and service that it watches.
type bench struct {
	*Monitor
	t   *testing.T
	log strings.Builder

	now       peer.Time
	view      *view.View
	session   alg.Session
	unready   string
	silent    []lease.Note
	holdup    service.Holdup
	inquiries int
}

func newBench(t *testing.T) *bench {
	members := []view.Member{{ID: "a", Addr: "a:1", Store: 1}, {ID: "b", Store: 2}, {ID: "c", Store: 3}}
	b := &bench{t: t, view: &view.View{Number: 1, Members: members}, session: 1}
	options := config.Options{ID: "a", TTL: ttl, Logger: slog.New(slog.NewTextHandler(&b.log, nil))}
	b.Monitor = New(&config.Config{Options: options, Peers: members})
	b.Attach(b, b)
	b.Stepped()
	return b
}

func (b *bench) Now() peer.Time         { return b.now }
func (b *bench) View() *view.View       { return b.view }
func (b *bench) Session() alg.Session   { return b.session }
func (b *bench) IsVoter() bool          { return true }
func (b *bench) Quorum() bool           { return true }
func (b *bench) Silent() []lease.Note   { return b.silent }
func (b *bench) Ready() bool            { return b.unready == "" }
func (b *bench) Unready() string        { return b.unready }
func (b *bench) Diagnose() errs.Problem { return errs.Problem{} }

func (b *bench) Holdup(string) (service.Holdup, time.Duration) { return b.holdup, b.now }
func (b *bench) Inquire(*service.Call)                         { b.inquiries++ }
func (b *bench) TakeJobTrouble() string                        { return "" }
func (b *bench) Blocker(c *service.Call) service.Holder {
	return service.Holder{Name: c.Name, ID: "b", Token: 7}
}

// pass lets time go by, with a tick each second, before which it calls each.
func (b *bench) pass(d time.Duration, each ...func()) {
	for end := b.now + d; b.now < end; {
		b.now += time.Second
		for _, f := range each {
			f()
		}
		b.Tick(false)
	}
}

// logged checks that the lines since the last check have these phrases, one each.
func (b *bench) logged(phrases ...string) {
	b.t.Helper()
	b.Start()()
	text := b.log.String()
	b.log.Reset()
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
	ok := len(lines) == len(phrases)
	for i := 0; ok && i < len(lines); i++ {
		ok = strings.Contains(lines[i], phrases[i])
	}
	if !ok {
		b.t.Errorf("got the log\n%swant lines with %q", text, phrases)
	}
}

func (b *bench) install(change func(*view.View)) {
	next := *b.view
	next.Number++
	change(&next)
	b.view = &next
	b.Stepped()
}

func TestLastingTroubleGetsALineAMinuteAndOneAtItsEnd(t *testing.T) {
	b := newBench(t)
	b.unready = "no majority"
	b.pass(ttl)
	b.logged()
	b.pass(90 * time.Second)
	b.logged("no majority", "no majority")
	b.unready, b.session = "", 2
	b.pass(time.Minute)
	b.logged("lease ended", "msg=ready")

	b.holdup.Why = "b is silent"
	b.pass(90 * time.Second)
	b.logged("b is silent", "b is silent")
	b.holdup.Why = "c is silent"
	b.pass(time.Second)
	b.holdup.Why = ""
	b.pass(time.Minute)
	b.logged("c is silent", "no longer held up")
}

func TestDialsAreToldOfOnlyIfTheyKeepFailing(t *testing.T) {
	b := newBench(t)
	fail := func() { b.Dialled("b:1", errors.New("no route")) }
	b.pass(ttl, fail)
	b.Dialled("b:1", nil)
	b.logged()
	b.pass(90*time.Second, fail)
	b.Dialled("b:1", nil)
	b.logged("no route", "no route", "connected again")
	b.pass(30*time.Second, func() { b.Dialled("", mesh.ErrAuth) }, func() { b.Dialled("", errors.New("no files")) })
	b.logged("was refused", "can't accept")
}

func TestViewsAreToldOfByTheirChanges(t *testing.T) {
	b := newBench(t)
	b.install(func(v *view.View) {
		v.Sessions = []view.Session{{ID: 1, Node: "left", TTL: ttl}, {ID: 2, Node: "dead", TTL: ttl}}
		v.Leader, v.Term = 2, 9
	})
	b.logged("new leader")
	b.silent = []lease.Note{{Session: 2}}
	b.pass(ttl)
	b.install(func(v *view.View) { v.Sessions, v.Members = nil, v.Members[:2] })
	b.logged("was removed", "tolerates no failure", "id=dead")
}

// A handle can be dropped at will.
type handle struct{ drop func() }

func (h *handle) WhenDropped(f func()) (stop func()) {
	h.drop = f
	return func() {}
}

func (b *bench) ask(kind service.Kind, name string) (*Call, *handle) {
	c, h := new(Call), new(handle)
	b.Asked(c, &service.Call{Kind: kind, Name: name}, h)
	return c, h
}

func TestLongWaitsShareALineForEachName(t *testing.T) {
	b := newBench(t)
	for _, name := range []string{"x", "x", "y"} {
		b.ask(service.Plain, name)
	}
	b.ask(service.Role, "duty")
	short, _ := b.ask(service.Plain, "z")
	b.pass(30 * time.Second)
	b.TimedOut(short)
	b.Ended(short, errs.ErrNotHeld)
	b.pass(5 * time.Minute)
	b.logged("=x label=\"\" holder=b", "=y")
	if b.inquiries != 3 || b.Stats.Timeouts != 1 {
		t.Errorf("%d inquiries and %d timeouts", b.inquiries, b.Stats.Timeouts)
	}
}

func TestHoldsAreCountedAndWatched(t *testing.T) {
	b := newBench(t)
	role, _ := b.ask(service.Role, "duty")
	b.Granted(role, 1)
	lost, lostHandle := b.ask(service.Plain, "lost")
	kept, keptHandle := b.ask(service.Plain, "kept")
	b.pass(time.Second)
	b.Granted(lost, 2)
	b.pass(time.Second)
	b.Granted(kept, 3)
	b.pass(2 * time.Second)
	b.Ended(lost, errs.ErrLost)
	lostHandle.drop()
	keptHandle.drop()
	b.pass(time.Second)
	b.logged("=kept")

	s, recent := b.Stats, b.RecentWaits()
	if s.Waits.Count != 2 || s.Waits.Sum != 3*time.Second || s.Holds.Sum != 3*time.Second || s.Losses != 1 {
		t.Errorf("got the totals %+v", s)
	}
	if b.OldestHold() != 3*time.Second || recent[len(recent)-1] != s.Waits {
		t.Errorf("the oldest hold is %v, and the recent waits are %v", b.OldestHold(), recent)
	}
	b.pass(recentPeriods * recentPeriod)
	for _, h := range b.RecentWaits() {
		if h.Count != 0 {
			t.Error("a wait is still recent after ten minutes")
		}
	}
}
