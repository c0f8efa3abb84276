package replica

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/peerlock/peerlock/internal/cluster/fleet"
)

// probeGap is the first delay between two probes. It doubles up to the registry lease.
const probeGap = 250 * time.Millisecond

// A probe is the check that others can dial this replica. Only another replica can tell.
type probe struct {
	busy, passed bool
	excused      bool   // there was nobody to ask, or no answer
	failure      string // why the last that was answered failed
	tries        int
	gap          time.Duration
}

// checkAddress has the members' hosts dial this replica in turn, until that has worked once.
func (r *Replica) checkAddress(o fleet.Outlook) {
	p := &r.probe
	if p.passed || p.busy || !o.Serving {
		return
	}
	var others []fleet.Host
	for i, m := range o.View.Members {
		if h, _ := fleet.HostAt(m.Addr); !o.IsDown(i) && m.Addr != r.self.MemberAddr() {
			others = append(others, h)
		}
	}
	if len(others) == 0 {
		p.excused = true
		return
	}
	p.busy, p.tries, p.gap = true, p.tries+1, min(max(2*p.gap, probeGap), r.cfg.Lease)
	by, gap := others[p.tries%len(others)], p.gap
	r.workers.Go(func() { r.runProbe(by, gap) })
}

func (r *Replica) runProbe(by fleet.Host, gap time.Duration) {
	trouble, err := r.Probe(r.ctx, by)
	r.post(func() { r.probed(by, trouble, err) })
	select {
	case <-time.After(gap):
		r.post(func() { r.probe.busy = false })
	case <-r.ctx.Done():
	}
}

func (r *Replica) probed(by fleet.Host, trouble string, err error) {
	const cure = "open that port, or set the address with WithAdvertise"
	switch p := &r.probe; {
	case err != nil:
		p.excused = true
	case trouble == "":
		if p.failure != "" {
			r.cfg.Report(slog.LevelInfo, "the others now reach this replica at its advertised address")
		}
		p.passed, p.failure = true, ""
		r.Changed()
	default:
		if p.failure == "" {
			r.cfg.Report(slog.LevelError,
				"the others can't reach this replica at its advertised address, so it is not ready; "+cure,
				slog.String("addr", r.self.Addr), slog.String("from", by.ID), slog.String("reason", trouble))
		}
		p.failure = fmt.Sprintf("%q can't reach this replica at its advertised address %s (%.256q); %s",
			by.ID, r.self.Addr, trouble, cure)
	}
}
