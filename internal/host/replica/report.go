package replica

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
)

// reminder is the time between two lines about one lasting problem.
const reminder = time.Minute

// A log is the state of a replica's lines.
type log struct {
	failingSince peer.Time // 0 while the registry works
	warned       bool      // of that

	nextFailure, nextCopy, nextRefusal peer.Time // when each may be told of again
}

// due reports whether a line may be written, and then holds the next one back.
func (r *Replica) due(next *peer.Time) bool {
	now := r.clock.Now()
	if now < *next {
		return false
	}
	*next = now + reminder
	return true
}

func (r *Replica) warning() string {
	err := r.machine.Failure()
	left, isMember := r.machine.TimeLeft()
	switch {
	case err == nil:
		return ""
	case isMember && left > 0:
		return fmt.Sprintf("%v; locks end in at most %v unless it is back", err, left.Round(time.Second))
	}
	return err.Error()
}

// report tells of a registry that is a copy, or has failed for longer than a hiccup.
func (r *Replica) report(warning string) {
	l, now := &r.log, r.clock.Now()
	switch {
	case warning == "":
		if l.warned {
			r.cfg.Report(slog.LevelInfo, "the registry works again")
		}
		l.failingSince, l.warned, l.nextFailure = 0, false, 0
	case l.failingSince == 0:
		l.failingSince = max(now, 1)
	case now-l.failingSince >= r.cfg.Lease/5 && r.due(&l.nextFailure):
		l.warned = true
		r.cfg.Report(slog.LevelWarn, "the registry is failing", slog.String("reason", warning))
	}
	if r.machine.OnCopy() && r.due(&l.nextCopy) {
		r.cfg.Report(slog.LevelError, r.machine.Problem())
	}
}

func (r *Replica) reportRefusal(err error) {
	if r.due(&r.log.nextRefusal) {
		r.cfg.Report(slog.LevelWarn, "a connection was refused", slog.String("reason", err.Error()))
	}
}
