package sim

import (
	"reflect"

	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/base/journal"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

// This file follows a cluster's history through lost disks: when it breaks off, what must outlast
// that, and from which view on the checks that need one history apply again.

// keeper returns the node that still has a store, or nil.
func (k *checker) keeper(s peer.StoreID) *Node {
	for _, n := range k.world.Nodes {
		intact := n.proc == nil && len(n.disk.records) > 0 || n.proc != nil && !n.proc.lostRecords()
		if n.disk.identity == s && intact {
			return n
		}
	}
	return nil
}

// majorityLost reports whether half of the voters' disks are gone. A member change needs the
// old members too, until a further view has confirmed it.
func (k *checker) majorityLost() bool {
	lost := func(v *view.View) bool {
		kept := func(s peer.StoreID) bool { return k.keeper(s) != nil }
		return v != nil && v.Number > 0 && !view.Voters(v.Members).Majority(kept)
	}
	return lost(k.view) || !k.view.Confirmed() && lost(k.views[k.view.Number-1])
}

// noteLoss follows the loss of a disk, and each new view.
func (k *checker) noteLoss() {
	if k.world.fleet != nil {
		return // no disk comes back, and each generation has its own history
	}
	if !k.historyLost && k.majorityLost() {
		k.historyLost, k.awaitsFounding = true, true
	}
}

// reviewLoss resumes the history if next has founded the cluster again.
func (k *checker) reviewLoss(prev, next *view.View) {
	founded := next.Cluster != prev.Cluster || !view.Voters(next.Members).Majority(prev.IsVoter)
	founded = founded && next.MembersVersion == next.Number && len(next.Sessions) == 0
	if k.awaitsFounding && founded {
		k.checkSurvivors(prev, next)
		k.resumeHistory()
	}
}

// checkSurvivors checks that the records of Once last if one disk that has them does. A founding
// must go on from a view that is no older than any on a founder's disk, and keep that view's jobs.
func (k *checker) checkSurvivors(prev, founding *view.View) {
	for _, s := range view.Voters(founding.Members) {
		var stored view.View
		n := k.keeper(s)
		if n == nil || !prev.IsVoter(s) || codec.Unmarshal(n.disk.records[journal.ViewKey], &stored) != nil {
			continue
		}
		base := k.views[founding.Number-1]
		if founding.Cluster != stored.Cluster || founding.Number <= stored.Number || base == nil {
			k.failf("view %d founds the cluster without view %d, which %s has", founding.Number, stored.Number, n.ID)
		} else if !reflect.DeepEqual(normal(*base).Jobs, normal(*founding).Jobs) {
			k.failf("a founding makes the jobs %+v into %+v", base.Jobs, founding.Jobs)
		}
		k.reach(RecordsSurvived, len(stored.Jobs) > 0)
	}
}

// resumeHistory takes the newest view as the start of the only history, and arms the checks again.
func (k *checker) resumeHistory() {
	k.reach(HistoryResumed, true)
	k.historyLost, k.awaitsFounding, k.historyFrom, k.resumedAt = false, false, k.view, k.world.now
	k.views = map[uint64]*view.View{k.view.Number: k.view}
	k.resumeRecords()
	if !k.world.clocksUntrusted() {
		return
	}
	// Tokens may have fallen, and must rise from here.
	k.terms.ForgetTokens()
	k.shardKeys = keyTokens{}
	for _, h := range k.names {
		h.ForgetTokens()
	}
	for _, s := range k.semaphores {
		s.token = 0
	}
}

// resumeRecords takes what the new history says of each job for the truth. Runs that only lost
// or restored disks knew of are forgotten.
func (k *checker) resumeRecords() {
	if s := k.world.jobWorld.periodic; s != nil {
		s.tries = nil
	}
	for name, h := range k.names {
		seq := int64(unrecorded)
		for _, j := range k.view.Jobs {
			if j.Name == name && j.HasSucceeded() {
				seq = j.Seq
			}
		}
		h.record.resume(seq)
	}
}
