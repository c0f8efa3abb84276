package monitor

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

	refused, crowded reminder
	outages          map[string]outage // by address
}

// An outage is an address's failures in a row.
type outage struct {
	since      peer.Time // the first, or 0 if it has none
	dialledAt  peer.Time
	reminder   reminder
	unmended   bool // it has been told of, and its end has not
	distrusted bool // the last was over credentials
}

// note takes what [mesh.Handler.Trouble] is told.
func (l *dialLog) note(now peer.Time, addr string, err error, ready bool) {
	refused := errors.Is(err, mesh.ErrAuth) || errors.Is(err, mesh.ErrVersion) // which won't mend by itself
	switch {
	case refused && l.refused.due(now):
		l.refused.tell(now)
		l.warn("a connection was refused", addr, err)
	case !refused && addr == "" && l.crowded.due(now):
		l.crowded.tell(now)
		l.queue.Log(slog.LevelError, "can't accept a connection", slog.String("reason", err.Error()))
	}
	if addr != "" {
		l.noteDial(now, addr, err, ready)
	}
}

func (l *dialLog) noteDial(now peer.Time, addr string, err error, ready bool) {
	// An address that is no longer dialled is forgotten.
	maps.DeleteFunc(l.outages, func(other string, o outage) bool {
		return other != addr && now-o.dialledAt > reminderPeriod
	})
	o := l.outages[addr]
	o.dialledAt, o.distrusted = now, errors.Is(err, mesh.ErrAuth)
	switch {
	case err == nil:
		if o.unmended {
			l.queue.Log(slog.LevelInfo, "connected again", slog.String("addr", addr))
		}
		o.since, o.unmended = 0, false
	case !ready:
		// It may be this node that is cut off. If so, it gives the causes when it says that it is not ready.
		o.since = 0
	case o.since == 0:
		o.since = now
	case now-o.since > l.patience && o.reminder.due(now):
		o.reminder.tell(now)
		o.unmended = true
		l.warn("can't connect to a member", addr, err)
	}
	l.outages[addr] = o
}

func (l *dialLog) warn(text, addr string, err error) {
	l.queue.Log(slog.LevelWarn, text, slog.String("addr", addr), slog.String("reason", err.Error()))
}
