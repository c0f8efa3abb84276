package sim

import (
	"errors"
	"strconv"
	"time"

	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/base/journal"
	"github.com/peerlock/peerlock/internal/cluster/slots"
	"github.com/peerlock/peerlock/store"
)

var errNoAnswer = errors.New("no answer")

// A Registry keeps the slots' records. Its exported fields may be changed at any time.
type Registry struct {
	Latency       time.Duration            // the longest that a call takes each way, and twice the shortest
	Unanswered    float64                  // the chance that a call happens, but its answer is lost
	Late          float64                  // the chance that a call happens only after it was given up
	Mute          func(*slots.Record) bool // if set, picks writes that get no answer
	Down          bool
	Reads, Writes int

	records Backup
}

// A Backup is a registry's records at one moment. The zero value is empty.
type Backup [slots.Count]struct {
	*slots.Record
	version string
}

// Backup copies the registry.
func (f *Fleet) Backup() Backup { return f.records }

// Restore puts a backup back, which may be empty.
func (f *Fleet) Restore(b Backup) {
	f.logf("the registry goes back in time")
	f.records, f.historyLost = b, true
}

// call runs op at the registry, and then the answer that it returns, or else fail.
func (r *Replica) call(timeout time.Duration, mute bool, op func() (answer func()), fail func()) {
	f := r.fleet
	there, back := f.Latency/2+f.upTo(f.Latency/2), f.Latency/2+f.upTo(f.Latency/2)
	if f.chance(f.Late) {
		there = timeout + f.upTo(timeout)
	}
	arrives := !f.Down && !r.NoRegistry
	answered := arrives && !mute && there+back < timeout && !f.chance(f.Unanswered)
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

// Get implements [slots.Env].
func (r *Replica) Get(slot int, timeout time.Duration) {
	r.fleet.Reads++
	r.call(timeout, false, func() func() {
		found := r.fleet.records[slot]
		return func() { r.machine.Got(slot, found.Record, found.version, nil) }
	}, func() { r.machine.Got(slot, nil, "", errNoAnswer) })
}

// Swap implements [slots.Env].
func (r *Replica) Swap(slot int, version string, record *slots.Record, timeout time.Duration) {
	f := r.fleet
	f.Writes++
	next, written := strconv.Itoa(f.Writes), false
	r.call(timeout, f.Mute != nil && f.Mute(record), func() func() {
		stored := &f.records[slot]
		if written = stored.version == version; written {
			f.noteWrite(r, slot, stored.Record, record)
			stored.Record, stored.version = record, next
		}
		return func() { r.machine.Swapped(slot, next, !written, nil) }
	}, func() {
		f.reach(AnswerLost, written)
		r.machine.Swapped(slot, "", false, errNoAnswer)
	})
}

// commits reads how many a member's store has had.
func commits(records []store.Record) uint64 {
	var mark struct{ Commits uint64 }
	for _, r := range records {
		if r.Key == journal.CommitsKey {
			_ = codec.Unmarshal(r.Value, &mark) // the node that loads it checks that
		}
	}
	return mark.Commits
}

// noteWrite checks that no write undoes a commit.
func (f *Fleet) noteWrite(by *Replica, slot int, old, next *slots.Record) {
	if old != nil && commits(next.Store) < commits(old.Store) && !f.historyLost {
		f.failf("%s takes %s back in time", by.self.ID, slots.Name(slot))
	}
	if old != nil && old.Host == next.Host && old.State == next.State {
		return
	}
	f.logf("%s writes %s: %s by %q", by.Client.ID, slots.Name(slot), [...]string{"free", "claimed", "running"}[next.State], next.Host.ID)
	if next.State == slots.Running && by.members[slot].proc != nil {
		f.reach(RecordPutBack, true)
	} else if next.State == slots.Running && old != nil {
		f.reach(SlotHandedOver, old.State == slots.Free)
		f.reach(SlotTakenOver, old.State == slots.Running)
	}
}
