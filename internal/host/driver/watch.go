package driver

import (
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/node"
	"github.com/peerlock/peerlock/internal/service"
)

const (
	// longWait is how long a call waits before that is logged.
	longWait = time.Minute

	// watchBudget is the most calls of one list that a step attends to.
	watchBudget = 4096
)

// A callWatch finds the calls that wait for long, and the locks that nobody can unlock any
// more. A call is in at most one list, oldest first, so that a short one costs no timer and
// nothing in the garbage collector.
type callWatch struct {
	waiting   compact.List[*Hold]
	inquiring compact.List[*Hold] // they have nearly waited for long
	holding   compact.List[*Hold] // their handles are not watched yet
	watched   compact.List[*Hold] // the older holds, but for roles

	logged   map[string]bool // the keys of the long waits that were logged in the minute from loggedAt
	loggedAt peer.Time

	// The runtime's own goroutine reports here, and must not wait for a step.
	mu      sync.Mutex
	dropped []*Hold
}

// logLongWaits runs within each timed step. Calls that reach a minute together share a line for each name.
func (w *callWatch) logLongWaits(n *node.Node, m *monitor) {
	now := n.Now()
	for budget := watchBudget; budget > 0 && w.waiting.Len() > 0 && now-w.waiting.Front().since >= longWait-notice; budget-- {
		h := w.waiting.Front()
		w.inquiring.Push(&h.place)
		n.Service.Inquire(&h.call)
	}
	if now-w.loggedAt >= longWait {
		w.logged = nil
	}
	for budget := watchBudget; budget > 0 && w.inquiring.Len() > 0 && now-w.inquiring.Front().since > longWait; budget-- {
		h := w.inquiring.Front()
		if h.place.Remove(); w.logged == nil {
			w.logged, w.loggedAt = make(map[string]bool), now
		}
		blocker := n.Service.Blocker(&h.call)
		if key := service.Key(blocker.Kind, blocker.Name); !w.logged[key] {
			w.logged[key] = true
			attrs := []slog.Attr{slog.String(blocker.Kind.String(), blocker.Name), slog.String("label", h.call.Label)}
			if blocker.Token != 0 {
				attrs = append(attrs, slog.String("holder", blocker.ID), slog.String("holder_label", blocker.Label), slog.Int64("token", blocker.Token))
			}
			m.report(slog.LevelWarn, "a call has waited for over a minute", attrs...)
		}
	}
}

// logDroppedHolds runs within each timed step. Once a hold is a second old, only the caller
// refers to its handle, so the garbage collector can tell when that is dropped.
func (w *callWatch) logDroppedHolds(n *node.Node, m *monitor) {
	for budget := watchBudget; budget > 0 && w.holding.Len() > 0 && n.Now()-w.holding.Front().since >= time.Second; budget-- {
		h := w.holding.Front()
		if h.place.Remove(); h.call.Kind != Role {
			w.watched.Push(&h.place)
		}
		runtime.AddCleanup(h.handle, (*Hold).dropped, h)
		h.handle = nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, h := range w.dropped {
		if h.reason() == nil {
			m.report(slog.LevelWarn, "the program has dropped a lock without unlocking it; it stays held until it is revoked or the node closes",
				slog.String(h.call.Kind.String(), h.call.Name), slog.String("label", h.call.Label), slog.Int64("token", h.token))
		}
	}
	w.dropped = nil
}

// oldestHold returns the age of the oldest hold that is not a role's, or 0.
func (w *callWatch) oldestHold(now peer.Time) time.Duration {
	if w.watched.Len() > 0 {
		return now - w.watched.Front().since
	}
	for h := range w.holding.All() {
		if h.call.Kind != Role {
			return now - h.since
		}
	}
	return 0
}

func (h *Hold) dropped() {
	if w := &h.driver.calls; h.reason() == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.dropped = append(w.dropped, h)
	}
}
