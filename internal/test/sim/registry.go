package sim

import (
	"errors"
	"strconv"
	"time"

	"github.com/peerlock/peerlock/internal/cluster/fleet"
)

var errNoAnswer = errors.New("no answer")

// A Registry keeps a cluster's record. Its exported fields may be changed at any time.
type Registry struct {
	Latency    time.Duration // the longest that a call takes each way, and twice the shortest
	Unanswered float64       // the chance that a call happens, but its answer is lost
	Late       float64       // the chance that a call happens only after it was given up
	Down       bool
	// Unacknowledged makes writes happen and show, but get no answer, as on a primary without its standby.
	Unacknowledged bool

	Reads, Writes int

	stored Backup
}

// A Backup is a registry's record at one moment. The zero value is empty.
type Backup struct {
	*fleet.Record
	version string
}

// Backup copies the record.
func (g *Registry) Backup() Backup { return g.stored }

// Copy returns another registry that has the same record.
func (g *Registry) Copy() *Registry { return &Registry{Latency: g.Latency, stored: g.stored} }

// Restore puts a backup back, which may be empty.
func (f *Fleet) Restore(b Backup) {
	f.logf("the registry goes back in time")
	f.stored = b
}

// call runs op at the registry, and then the answer that it returns, or else fail. If it does not arrive, it is
// sent again each repeat, unless that is 0.
func (r *Replica) call(timeout, repeat time.Duration, mute bool, op func() (answer func()), fail func()) {
	f, g := r.fleet, r.Registry
	there, back := g.Latency/2+f.upTo(g.Latency/2), g.Latency/2+f.upTo(g.Latency/2)
	if f.chance(g.Late) {
		there = timeout + f.upTo(timeout)
	}
	arrives := !g.Down && !r.NoRegistry
	if !arrives && repeat != 0 && repeat < timeout {
		f.After(repeat, func() { r.call(timeout-repeat, repeat, mute, op, fail) })
		return
	}
	answered := arrives && !mute && there+back < timeout && !f.chance(g.Unanswered)
	if !answered {
		r.later(timeout, fail)
	}
	if arrives {
		f.After(there, func() {
			if answer := op(); answered {
				r.later(back, answer)
			}
		})
	}
}

// Get implements [fleet.Env].
func (r *Replica) Get(timeout, repeat time.Duration) {
	g := r.Registry
	g.Reads++
	r.call(timeout, repeat, false, func() func() {
		found := g.stored
		return func() { r.machine.Got(found.Record, found.version, nil) }
	}, func() { r.machine.Got(nil, "", errNoAnswer) })
}

// Swap implements [fleet.Env].
func (r *Replica) Swap(version string, record *fleet.Record, timeout time.Duration) {
	f, g := r.fleet, r.Registry
	g.Writes++
	f.versions++
	next, written := strconv.Itoa(f.versions), false
	r.call(timeout, 0, g.Unacknowledged, func() func() {
		written = g.stored.version == version
		if written {
			f.noteWrite(r, g.stored.Record, record)
			g.stored = Backup{record, next}
		}
		return func() { r.machine.Swapped(next, !written, nil) }
	}, func() {
		f.reach(AnswerLost, written)
		r.machine.Swapped("", false, errNoAnswer)
	})
}

// NewSecret implements [fleet.Env]. The simulator has none, so clusters must keep apart without.
func (r *Replica) NewSecret() { r.NewSecrets++ }

func (f *Fleet) noteWrite(by *Replica, old, next *fleet.Record) {
	if old == nil {
		old = &fleet.Record{Ended: true}
	}
	putBack := old.Ended && !next.Ended && next.Generation == old.Generation ||
		next.Generation > old.Generation && next.Serial > 1
	f.reach(RecordPutBack, putBack)
	f.reach(WentAlone, next.Survivor != "")
	f.reach(GenerationEnded, next.Ended && !old.Ended)
	f.reach(WaitAdded, next.Waited > 0)
	f.reach(CopyNoticed, next.Elsewhere != nil)
	if f.Log == nil {
		return
	}
	hosts := func(entries fleet.Entries) (names []string) {
		for _, e := range entries {
			names = append(names, e.Host.ID+map[bool]string{true: " (stopped)"}[e.Stopped])
		}
		return names
	}
	f.logf("%s writes %x/%d: members %q of version %d, former %q, survivor %q, ended %v, waited %v", by.self.ID,
		next.Generation&0xffff, next.Serial, hosts(next.Members), next.Version, hosts(next.Former), next.Survivor,
		next.Ended, next.Waited)
}
