package replica

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/peerlock/peerlock/internal/cluster/slots"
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

// unready keeps a replica from counting as ready until its address is known to work. A
// deploy then stops before it has replaced those that can host the slots.
func (p *probe) unready() string {
	if p.failure == "" && !p.passed && !p.excused {
		return "waiting for another replica to dial this one's advertised address"
	}
	return p.failure
}

// Unready says why the replica is not ready, although it may lock, or returns "".
func (r *Replica) Unready() string { return *r.unready.Load() }

// checkAddress has the slots' hosts dial this replica in turn, until that has worked once.
func (r *Replica) checkAddress(f slots.Facts) {
	p := &r.probe
	var others []slots.Host
	hosting := false
	for i, h := range f.Hosts {
		if up := f.Health[i] != slots.Down; up && h == r.self {
			hosting = true
		} else if up {
			others = append(others, h)
		}
	}
	switch {
	case p.passed || p.busy || r.leaving:
	case len(others) == 0:
		p.excused = p.excused || hosting
	default:
		p.busy, p.tries, p.gap = true, p.tries+1, min(max(2*p.gap, probeGap), r.machine.Charter().Lease)
		by, gap := others[p.tries%len(others)], p.gap
		r.workers.Go(func() { r.runProbe(by, gap) })
	}
	if unready := p.unready(); unready != r.Unready() {
		r.unready.Store(&unready)
		r.cfg.ReadyChanged()
	}
}

func (r *Replica) runProbe(by slots.Host, gap time.Duration) {
	trouble, err := r.Probe(r.ctx, by)
	r.post(func() { r.probed(by, trouble, err) })
	select {
	case <-time.After(gap):
		r.post(func() { r.probe.busy = false })
	case <-r.ctx.Done():
	}
}

func (r *Replica) probed(by slots.Host, trouble string, err error) {
	switch p := &r.probe; {
	case err != nil:
		p.excused = true
	case trouble == "":
		if p.failure != "" {
			r.cfg.Report(slog.LevelInfo, "the others now reach this replica at its advertised address")
		}
		p.passed, p.failure = true, ""
	default:
		if p.failure == "" {
			r.cfg.Report(slog.LevelError, "the others can't reach this replica at its advertised address, so it leaves the slots to them and is not ready; open that port, or set the address with WithAdvertise",
				slog.String("addr", r.self.Addr), slog.String("from", by.ID), slog.String("reason", trouble))
		}
		p.failure = fmt.Sprintf("%q can't reach this replica at its advertised address %s (%.256q); open that port, or set the address with WithAdvertise", by.ID, r.self.Addr, trouble)
	}
}
