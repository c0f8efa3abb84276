package locks

import (
	"errors"
	"slices"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/control"
)

const ttl = time.Second

// A rig is a table, with its clock and a Mutex that only keeps notes.
type rig struct {
	*Table
	clock, ceiling int64
	session        alg.Session
	problem        string
	mutex          *notes
	sent           []alg.Session // where each Busy went
}

type notes struct {
	alg.Mutex
	open, resumed []alg.Request
}

func (n *notes) Acquire(r alg.Request) { n.open = append(n.open, r) }
func (n *notes) Resume(r alg.Request)  { n.open, n.resumed = append(n.open, r), append(n.resumed, r) }
func (*notes) Watch(alg.Request, bool) {}
func (n *notes) Release(r alg.Request) { n.open = slices.DeleteFunc(n.open, r.Same) }

func (r *rig) Now() int64 { return r.clock }

func (r *rig) Tick() (int64, bool) {
	if r.clock == r.ceiling {
		return 0, false
	}
	r.clock += view.Step
	return r.clock, true
}

func newRig() *rig {
	r := &rig{ceiling: 1000 * view.Step, session: 1}
	r.Table = New(Config{
		ID: "a", Member: true, TTL: ttl, Clock: r,
		Session: func() alg.Session { return r.session }, Problem: func() string { return r.problem },
		Send: func(to alg.Session, _ control.Message) { r.sent = append(r.sent, to) },
	})
	r.newEpoch()
	return r
}

func (r *rig) work() { r.Work(100) }

func (r *rig) newEpoch() {
	r.mutex = &notes{}
	for declare := r.Declare(r.mutex); declare(); {
	}
	r.work()
}

// win lets the newest request enter.
func (r *rig) win() {
	r.Enter(r.mutex.open[len(r.mutex.open)-1])
	r.work()
}

type caller struct {
	Call
	token int64
	err   error
}

func (c *caller) Granted(token int64) { c.token = token }
func (c *caller) Failed(err error)    { c.err = err }

func (r *rig) start(call Call) *caller {
	c := &caller{Call: call}
	c.Name, c.Caller = "n", c
	r.Lock(&c.Call)
	r.work()
	return c
}

func (r *rig) end(callers ...*caller) {
	for _, c := range callers {
		r.Unlock(&c.Call)
	}
	r.work()
}

func (r *rig) expect(t *testing.T, held, waiting, requests int) {
	t.Helper()
	h, w := r.Counts()
	tidy := (r.queues.Get("n") == nil) == (held+waiting == 0)
	if h != held || w != waiting || len(r.mutex.open) != requests || !tidy {
		t.Fatalf("%d hold and %d wait, with the requests %v; want %d, %d and %d",
			h, w, r.mutex.open, held, waiting, requests)
	}
}

func TestWritersGoOneByOneAndReadersTogether(t *testing.T) {
	r := newRig()
	first, reader := r.start(Call{}), r.start(Call{Shared: true})
	other, last := r.start(Call{Shared: true}), r.start(Call{})
	r.expect(t, 0, 4, 1)
	r.win()
	r.expect(t, 1, 3, 2)
	r.end(first)
	r.win()
	r.end(reader)
	r.expect(t, 1, 1, 2)
	r.end(other)
	r.win()
	r.end(last, last)
	r.expect(t, 0, 0, 0)
	if first.token <= 0 || reader.token <= first.token || other.token != reader.token || last.token <= other.token {
		t.Errorf("the tokens are %d, %d, %d and %d", first.token, reader.token, other.token, last.token)
	}
}

func TestAGrantForACancelledCallGoesToNobody(t *testing.T) {
	r := newRig()
	cancelled := r.start(Call{})
	stale := r.mutex.open[0]
	r.end(cancelled)
	r.expect(t, 0, 0, 0)
	r.start(Call{})
	r.Enter(stale)
	r.work()
	r.expect(t, 0, 1, 1)
}

func TestAGrantWaitsForTheClock(t *testing.T) {
	r := newRig()
	r.start(Call{})
	r.ceiling = r.clock
	r.win()
	r.expect(t, 0, 1, 1)
	r.ceiling += view.Step
	r.work()
	r.expect(t, 1, 0, 1)
}

func TestANewMutexHearsWhatIsHeldAndWanted(t *testing.T) {
	r := newRig()
	r.start(Call{})
	r.win()
	r.start(Call{})
	before := r.mutex.open
	if r.newEpoch(); !slices.Equal(r.mutex.open, before) || !slices.Equal(r.mutex.resumed, before[:1]) {
		t.Errorf("it heard %+v, want %v with the first resumed", r.mutex, before)
	}
}

func TestHoldersLoseWithTheSessionAndWaitersAskAgain(t *testing.T) {
	r := newRig()
	holder, waiter := r.start(Call{}), r.start(Call{})
	r.win()
	if r.Lose(); !errors.Is(holder.err, errs.ErrLost) || waiter.err != nil {
		t.Fatalf("the holder heard %v and the waiter %v", holder.err, waiter.err)
	}
	r.session++
	r.newEpoch()
	if r.expect(t, 0, 1, 1); r.mutex.open[0].Stamp.Session != r.session || len(r.mutex.resumed) > 0 {
		t.Errorf("the new session says %+v", r.mutex)
	}
}

func TestAClosedLockKeepsOthersOutUntilItIsUnlocked(t *testing.T) {
	r := newRig()
	holder, waiter := r.start(Call{}), r.start(Call{})
	r.win()
	r.Close(errs.ErrClosed)
	for _, c := range []*caller{holder, waiter, r.start(Call{})} {
		if !errors.Is(c.err, errs.ErrClosed) {
			t.Errorf("a call ended with %v", c.err)
		}
	}
	r.expect(t, 1, 0, 1)
	r.end(holder)
	r.expect(t, 0, 0, 0)
}

func TestOnlyAHolderAnswersAProbe(t *testing.T) {
	r := newRig()
	r.start(Call{})
	for at := range int64(3) {
		r.Probe(7, alg.Request{Name: "n", Stamp: alg.Stamp{Time: at, Session: 8}, Try: true})
	}
	if len(r.sent) > 0 {
		t.Fatal("a waiter said that it was busy")
	}
	if r.win(); !slices.Equal(r.sent, []alg.Session{7}) {
		t.Errorf("the answers went to %v", r.sent)
	}
	if try := r.start(Call{Try: true}); !errors.Is(try.err, errs.ErrLocked) {
		t.Errorf("a TryLock beside the holder: %v", try.err)
	}
}

func TestBusyFailsOnlyTheTryLocksThatHadBegun(t *testing.T) {
	r := newRig()
	early, late := r.start(Call{Try: true}), r.start(Call{Try: true})
	r.Busy(control.Message{Request: r.mutex.open[0]})
	r.work()
	if r.win(); !errors.Is(early.err, errs.ErrLocked) || late.err != nil || late.token == 0 {
		t.Errorf("the early one has %v, and the late one %v and the token %d", early.err, late.err, late.token)
	}
}

func TestATryLockFromAClusterWithALaterClockCanBeRefused(t *testing.T) {
	r := newRig()
	r.clock = r.ceiling / 2
	try := r.start(Call{Try: true})
	r.Lose()
	r.clock = 0
	r.newEpoch()
	if r.Busy(control.Message{Request: r.mutex.open[0]}); !errors.Is(try.err, errs.ErrLocked) {
		t.Errorf("it ended with %v", try.err)
	}
}

func TestABarCanBeLiftedButNotAClose(t *testing.T) {
	r, barred := newRig(), errors.New("barred")
	r.Bar(barred)
	first := r.start(Call{})
	r.Bar(nil)
	second := r.start(Call{})
	r.win()
	r.Close(errs.ErrClosed)
	r.Bar(nil)
	third := r.start(Call{})
	if !errors.Is(first.err, barred) || second.token == 0 || !errors.Is(third.err, errs.ErrClosed) {
		t.Errorf("the calls ended with %v, the token %d and %v", first.err, second.token, third.err)
	}
}

func TestATryLockWaitsATTLForAMajority(t *testing.T) {
	r := newRig()
	r.problem = "no majority"
	try := r.start(Call{Try: true})
	r.Advance(ttl / 2)
	r.work()
	r.expect(t, 0, 1, 1)
	r.Advance(ttl)
	r.work()
	if r.expect(t, 0, 0, 0); !errors.Is(try.err, errs.ErrNoQuorum) {
		t.Errorf("it ended with %v", try.err)
	}
}

// A silentCensus never learns who has permits.
type silentCensus struct{ Census }

func (silentCensus) Shares() ([]alg.Share, bool) { return nil, false }
func (silentCensus) Stop()                       {}

func TestATryThatHasItsTurnAtASemaphoreWaitsNoLonger(t *testing.T) {
	r := newRig()
	r.cfg.Census = func(string, func()) Census { return silentCensus{} }
	r.cfg.Lightened = func(string) {}
	try := r.start(Call{Try: true, Kind: Semaphore, Parts: Permits(2, 1)})
	r.win()
	r.problem = "no majority"
	r.Advance(ttl)
	r.work()
	if r.expect(t, 0, 0, 0); !errors.Is(try.err, errs.ErrNoQuorum) || r.calls != (tally{}) {
		t.Errorf("it ended with %v, and left the counts %+v", try.err, r.calls)
	}
}
