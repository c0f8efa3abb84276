package monitor

import (
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/service"
)

const (
	// Notice is how long before a wait is told of that the node asks who is in its way.
	// Waiters don't poll, so it asks only then.
	Notice = time.Second

	// longWait is how long a call waits before that is logged.
	longWait = time.Minute

	// settledHold is the age from which only the caller refers to a lock's handle.
	settledHold = time.Second

	// tickBudget is the most calls of one list that a step attends to.
	tickBudget = 4096
)

// A Call is a monitor's record of one call for a lock, and then of the lock. It lives inside the
// driver's own, so that it costs no allocation.
type Call struct {
	call    *service.Call
	handle  Handle // until it is watched
	unwatch func() // from then on
	token   int64
	since   peer.Time // when the wait began, and then the hold
	ended   bool
	place   compact.Element[*Call]
}

// A Handle is the caller's reference to its lock.
type Handle interface {
	// WhenDropped has f called, on any goroutine, once nothing refers to the handle.
	WhenDropped(f func()) (stop func())
}

// timed reports whether the call counts in the figures. A role's candidates wait for as long as its
// leader is well, so their waits and terms would swamp those of locks.
func (c *Call) timed() bool { return c.call.Kind != service.Role }

// A callWatch finds the calls that wait for long, and the locks that nobody can unlock any
// more. A call is in at most one list, oldest first, so that a short one costs no timer and
// nothing in the garbage collector.
type callWatch struct {
	waiting   compact.List[*Call]
	inquiring compact.List[*Call] // they have nearly waited for long
	holding   compact.List[*Call] // their handles are not watched yet
	watched   compact.List[*Call] // the older holds that are timed
	recent    recent              // waits that have ended

	window reminder        // began with a line about a long wait
	logged map[string]bool // the keys of the long waits that have had a line in it

	// The runtime's own goroutine adds to dropped, and must not wait for a step.
	mu      sync.Mutex
	dropped []*Call
}

// Asked starts the record of a call.
func (m *Monitor) Asked(c *Call, call *service.Call, handle Handle) {
	c.call, c.handle, c.since, c.place.Value = call, handle, m.node.Now(), c
	if c.timed() {
		m.calls.waiting.Push(&c.place)
	}
}

// Granted notes that a call has its lock.
func (m *Monitor) Granted(c *Call, token int64) {
	now := m.node.Now()
	if c.timed() {
		m.Stats.Waits.Add(now - c.since)
		m.calls.recent.add(c.since, now)
	}
	c.token, c.since = token, now
	m.calls.holding.Push(&c.place)
}

// TimedOut notes that a call's deadline has passed while it waited. [Monitor.Ended] follows.
func (m *Monitor) TimedOut(c *Call) {
	if c.timed() {
		m.Stats.Timeouts++
		m.calls.recent.add(c.since, m.node.Now())
	}
}

// Ended notes the end of a wait or of a hold, once.
func (m *Monitor) Ended(c *Call, why error) {
	c.ended = true
	c.place.Remove()
	if c.unwatch != nil {
		c.unwatch() // it refers to the hold's context, whose values may refer to the handle and keep it for ever
	}
	if c.token == 0 {
		return
	}
	if c.timed() {
		m.Stats.Holds.Add(m.node.Now() - c.since)
	}
	if errors.Is(why, errs.ErrLost) {
		m.Stats.Losses++
	}
}

// RecentWaits returns the waits that were granted or timed out in each of the latest periods, the
// oldest first.
func (m *Monitor) RecentWaits() []Histogram { return m.calls.recent.list(m.node.Now()) }

// OldestHold returns the age of the oldest hold that is not a role's, or 0.
func (m *Monitor) OldestHold() time.Duration {
	if m.calls.watched.Len() > 0 {
		return m.node.Now() - m.calls.watched.Front().since
	}
	for c := range m.calls.holding.All() {
		if c.timed() {
			return m.node.Now() - c.since
		}
	}
	return 0
}

// takeAged removes from a list the calls that have reached an age, as far as the budget of a step
// goes, and visits each.
func (m *Monitor) takeAged(list *compact.List[*Call], age time.Duration, visit func(*Call)) {
	for budget := tickBudget; budget > 0 && list.Len() > 0 && m.node.Now()-list.Front().since >= age; budget-- {
		c := list.Front()
		c.place.Remove()
		visit(c)
	}
}

// logLongWaits gives the calls that reach a minute together one line for each name.
func (m *Monitor) logLongWaits() {
	w, now := &m.calls, m.node.Now()
	m.takeAged(&w.waiting, longWait-Notice, func(c *Call) {
		w.inquiring.Push(&c.place)
		m.service.Inquire(c.call)
	})
	if w.window.due(now) {
		w.logged = nil
	}
	m.takeAged(&w.inquiring, longWait+1, func(c *Call) {
		if w.logged == nil {
			w.logged = make(map[string]bool)
			w.window.tell(now)
		}
		blocker := m.service.Blocker(c.call)
		key := service.Key(blocker.Kind, blocker.Name)
		if w.logged[key] {
			return
		}
		w.logged[key] = true
		attrs := []slog.Attr{slog.String(blocker.Kind.String(), blocker.Name), slog.String("label", c.call.Label)}
		if blocker.Token != 0 {
			attrs = append(attrs, slog.String("holder", blocker.ID), slog.String("holder_label", blocker.Label),
				slog.Int64("token", blocker.Token))
		}
		m.Log(slog.LevelWarn, "a call has waited for over a minute", attrs...)
	})
}

// logDroppedHolds lets go of the handles of settled holds, so that the garbage collector can tell
// when their callers have.
func (m *Monitor) logDroppedHolds() {
	w := &m.calls
	m.takeAged(&w.holding, settledHold, func(c *Call) {
		if c.timed() {
			w.watched.Push(&c.place)
		}
		c.unwatch = c.handle.WhenDropped(func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.dropped = append(w.dropped, c)
		})
		c.handle = nil
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.dropped {
		if !c.ended {
			m.Log(slog.LevelWarn, "the program has dropped a lock without unlocking it; "+
				"it stays held until it is revoked or the node closes",
				slog.String(c.call.Kind.String(), c.call.Name), slog.String("label", c.call.Label),
				slog.Int64("token", c.token))
		}
	}
	w.dropped = nil
}
