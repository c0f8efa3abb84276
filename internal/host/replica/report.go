package replica

import (
	"log/slog"

	"github.com/peerlock/peerlock/internal/base/peer"
)

// failing is the state of the log's lines about the registry.
type failing struct {
	since  peer.Time // 0 while it works
	warnAt peer.Time
	warned bool
}

// reportFailure tells of a registry that has failed for longer than a hiccup.
func (r *Replica) reportFailure() {
	f, now := &r.failing, r.clock.Now()
	switch err := r.machine.Failure(); {
	case err == nil:
		if f.warned {
			r.cfg.Report(slog.LevelInfo, "the registry works again")
		}
		*f = failing{}
	case f.since == 0:
		f.since, f.warnAt = max(now, 1), now+r.machine.Charter().Lease/5
	case now >= f.warnAt:
		f.warned, f.warnAt = true, now+reminder
		r.cfg.Report(slog.LevelWarn, "the registry is failing, and locks may end if that lasts for over half its lease", slog.String("reason", err.Error()))
	}
}

func (r *Replica) reportRefusal(err error) {
	if now := r.clock.Now(); now-r.warnedAt >= reminder {
		r.warnedAt = now
		r.cfg.Report(slog.LevelWarn, "a connection was refused", slog.String("reason", err.Error()))
	}
}
