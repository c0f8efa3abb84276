package driver

import (
	"errors"
	"log/slog"
	"maps"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/host/logqueue"
	"github.com/peerlock/peerlock/internal/host/mesh"
)

// A dialLog tells what keeps a node from making or accepting connections. Each address
// and each kind of refusal gets a line a minute at most, and one when the address answers.
type dialLog struct {
	queue    *logqueue.Queue
	patience time.Duration // so that a member's restart is no news

	refusedAt, crowdedAt peer.Time
	outages              map[string]outage // by address
}

type outage struct {
	since, latest peer.Time // its first and last failures
	toldAt        peer.Time
	told          bool // and its end has not been
}

func newDialLog(queue *logqueue.Queue, patience time.Duration) dialLog {
	return dialLog{queue, patience, -reminder, -reminder, make(map[string]outage)}
}

// note takes what [mesh.Handler.Trouble] is told. A node that is not ready gives the
// causes when it says that.
func (l *dialLog) note(now peer.Time, addr string, err error, ready bool) {
	due := func(last *peer.Time) bool {
		if now-*last < reminder {
			return false
		}
		*last = now
		return true
	}
	tell := func(text string) {
		l.queue.Report(slog.LevelWarn, text, slog.String("addr", addr), slog.String("reason", err.Error()))
	}
	refused := errors.Is(err, mesh.ErrAuth) || errors.Is(err, mesh.ErrVersion) // which won't mend by itself
	if refused && due(&l.refusedAt) {
		tell("a connection was refused")
	}
	if addr == "" {
		if !refused && due(&l.crowdedAt) {
			l.queue.Report(slog.LevelError, "can't accept a connection", slog.String("reason", err.Error()))
		}
		return
	}

	// An address that is no longer dialled is forgotten.
	maps.DeleteFunc(l.outages, func(other string, o outage) bool { return other != addr && now-o.latest > reminder })
	o, known := l.outages[addr]
	if !known {
		o.toldAt = -reminder
	}
	if o.latest = now; o.since == 0 {
		o.since = now
	}
	switch {
	case err == nil:
		if o.told {
			l.queue.Report(slog.LevelInfo, "connected again", slog.String("addr", addr))
		}
		o.since, o.told = 0, false
	case !ready: // it may be this node that is cut off, and a dial from that time can fail after it
		o.since = 0
	case now-o.since > l.patience && due(&o.toldAt):
		o.told = true
		tell("can't connect to a member")
	}
	l.outages[addr] = o
}
