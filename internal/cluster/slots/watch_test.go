package slots

import (
	"errors"
	"testing"
	"time"
)

// The host may be unable to put its record back within a probation, or at all.
func TestASlotThatAnswersIsNeverClaimed(t *testing.T) {
	charter := hosting(t).Charter()
	for name, lost := range map[string]*Record{
		"emptied":                 nil,
		"restored as free":        {Charter: charter},
		"restored as handed over": {Charter: charter, Host: self},
		"restored as another's":   {Charter: charter, Host: Host{3, "third", "c:1"}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, Config{Self: self})
			for slot := range Count {
				b.put(slot, &Record{Charter: charter, State: Running, Host: other})
				b.facts.Health[slot] = Serving
			}
			b.run(time.Second, nil)
			for slot := range Count {
				b.put(slot, lost)
			}
			b.run(2*DefaultLease, nil)
			b.expect()
			b.facts.Health[1] = Down
			b.run(2*time.Second, nil)
			b.expect("start 1")
		})
	}
}

// Its successor may have run since, so the record is no more its own than any other backup.
func TestAFormerHostsLastRecordComesBackAsABackup(t *testing.T) {
	b := hosting(t)
	backup := b.records[2]
	b.put(2, &Record{Charter: b.Charter(), State: Running, Host: other})
	b.facts.Health[2] = Down
	b.run(time.Second, nil)
	b.expect("abort 2")
	b.put(2, backup)
	b.run(DefaultLease-1, nil)
	b.expect()
	b.run(time.Second, nil)
	b.expect("start 2")
}

// A write that is seen after an outage may be from before it, so it shows no host at work.
func TestAnOldRenewalDoesNotKeepAReplicaFromHosting(t *testing.T) {
	b := newBench(t, Config{Self: self})
	running := &Record{Charter: hosting(t).Charter(), State: Running, Host: other}
	for slot := range Count {
		b.put(slot, running)
	}
	b.run(time.Second, nil)
	for slot := range Count {
		b.put(slot, running)
		b.errs[slot] = errors.New("no route")
	}
	b.run(2*DefaultLease, nil)
	b.errs = [Count]error{}
	b.run(time.Second, nil)
	b.put(2, &Record{Charter: running.Charter})
	b.run(2*time.Second, nil)
	b.expect("start 2")
}

// The registry may come back with old records, which a write that hangs would hide.
func TestAHostWhoseReadHasFailedOnlyReadsAndHedges(t *testing.T) {
	b := hosting(t)
	before, writes := b.Hedge(0), b.serial
	for slot := range Count {
		b.errs[slot] = errors.New("no route")
	}
	b.run(DefaultLease/2, nil)
	if before != 0 || b.Hedge(0) != check(DefaultLease) || b.serial != writes {
		t.Errorf("it hedges every %v and then every %v, and has tried %d writes", before, b.Hedge(0), b.serial-writes)
	}
}
