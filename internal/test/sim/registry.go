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

// call runs op at the registry, and then the answer that it returns, or else fail. While it does not arrive,
// recheck is given the record as often as the Patience says, and returns the answer that this decides, or nil.
func (r *Replica) call(p fleet.Patience, mute bool, op func() func(), recheck func(Backup) func(), fail func()) {
	f, g, over := r.fleet, r.Registry, false
	end := func(d time.Duration, answer func()) {
		f.After(d, func() {
			if !over {
				over = true
				r.step(answer)
			}
		})
	}
	trip := func() time.Duration { return g.Latency/2 + f.upTo(g.Latency/2) }
	there, back := trip(), trip()
	if f.chance(g.Late) {
		there = p.Timeout + f.upTo(p.Timeout)
	}
	arrives := !g.Down && !r.NoRegistry
	answered := arrives && !mute && there+back < p.Timeout && !f.chance(g.Unanswered)
	if arrives {
		f.After(there, func() {
			if answer := op(); answered {
				end(back, answer)
			}
		})
	}
	if answered {
		return
	}
	end(p.Timeout, fail)
	for at := p.Recheck; 0 < at && at < p.Timeout; at += p.Recheck {
		f.After(at, func() {
			if !over && !g.Down && !r.NoRegistry && r.pausedUntil <= f.now {
				if answer := recheck(g.stored); answer != nil {
					end(trip(), answer)
				}
			}
		})
	}
}

// Get implements [fleet.Env].
func (r *Replica) Get(p fleet.Patience) {
	g := r.Registry
	g.Reads++
	got := func(found Backup) func() { return func() { r.machine.Got(found.Record, found.version, nil) } }
	r.call(p, false, func() func() { return got(g.stored) }, got, func() { r.machine.Got(nil, "", errNoAnswer) })
}

// Swap implements [fleet.Env].
func (r *Replica) Swap(version string, record *fleet.Record, p fleet.Patience) {
	f, g := r.fleet, r.Registry
	g.Writes++
	f.versions++
	next, written := strconv.Itoa(f.versions), false
	swap := func() func() {
		written = g.stored.version == version
		if written {
			f.noteWrite(r, g.stored.Record, record)
			g.stored = Backup{record, next}
		}
		return func() { r.machine.Swapped(next, !written, nil) }
	}
	overtaken := func(found Backup) func() {
		if found.version == version || found.version == next {
			return nil
		}
		return func() { r.machine.Swapped("", true, nil) }
	}
	r.call(p, g.Unacknowledged, swap, overtaken, func() {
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
