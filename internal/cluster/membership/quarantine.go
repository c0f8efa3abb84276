package membership

import (
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
)

// A member that starts from its disk can't tell whether that disk is a restored backup. The members
// that kept running remember what it has forgotten, provided that every majority has one of them.
// So the view that notes a restart is chosen by all of them that can take part, and not by any
// majority. Those that restarted are asked only if the others are too few.
//
// If a majority has restarted or is out of reach, those that answer may have forgotten a whole
// session, whose lease still stands. That view then begins a quarantine, in which no token is taken
// and no term begins. Sessions are renewed as usual, and keep their locks, unless they go by views
// that the members have forgotten. A second view shows that a majority knows this, and the quarantine
// ends as long after that one as a founding would wait.
//
// Nothing on disk shortens the wait, since that may have been restored too. A majority that is down
// again begins it again, since it may have ended without the members that remember it.

// hasRestarted reports whether a voter runs from its disk, as a process that no view has noted yet.
func (f Facts) hasRestarted(m view.Member) bool {
	c, heard := f.Peers.With(m.Store)
	return heard && c.Profile.Restarted && c.Incarnation != m.NotedProcess
}

func (f Facts) majorityRestarted() bool {
	return f.Voters.Majority(func(s peer.StoreID) bool { return f.hasRestarted(*f.View.Voter(s)) })
}

// keptRunning reports whether a voter can say what it remembers, and has had no chance to forget.
func (f Facts) keptRunning(s peer.StoreID) bool {
	return !f.hasRestarted(*f.View.Voter(s)) && f.healthy(s)
}

// MajorityWasDown reports whether a member has restarted, and makes a majority with others that have, or
// that can't say what they remember. Members that went down together need not come back together.
func (f Facts) MajorityWasDown() bool {
	inDoubt := func(s peer.StoreID) bool { return !f.keptRunning(s) }
	return slices.ContainsFunc(f.View.Members, f.hasRestarted) && f.Voters.Majority(inDoubt)
}

// Acceptors returns the voters that choose the next view, and whether that takes all of them or a majority.
func (f Facts) Acceptors() (acceptors peer.Voters, unanimous bool) {
	if !slices.ContainsFunc(f.View.Members, f.hasRestarted) || f.MajorityWasDown() || !f.Healthy() {
		return f.Voters, false
	}
	needed := f.healthy
	if f.Voters.Majority(f.keptRunning) {
		needed = f.keptRunning // so that a member which keeps crashing can't hold up one view after another
	}
	return slices.DeleteFunc(slices.Clone(f.Voters), func(s peer.StoreID) bool { return !needed(s) }), true
}

// MarkDoubted returns a view that is about to be proposed, as [view.View.Doubted] if it overlooks that a majority
// was down. Paxos must see a value through that may have been chosen, whatever has happened since.
func (f Facts) MarkDoubted(next *view.View) *view.View {
	if !f.MajorityWasDown() || !slices.ContainsFunc(next.Members, f.hasRestarted) {
		return next
	}
	doubted := *next
	doubted.Doubted = true
	return &doubted
}

// Hesitates reports whether this member has restarted, and found a majority too lately to plan the next view.
// It would take a member that it has yet to hear for one that is down, and begin a quarantine in a rolling restart.
func (f Facts) Hesitates(quorumSince peer.Time) bool {
	return f.hasRestarted(*f.View.Voter(f.Store)) && f.Now < quorumSince+lease.Silence(f.TTL) &&
		f.MajorityWasDown() && !f.majorityRestarted()
}

// noteRestarts returns the members with the processes that have restarted, or nil if none has.
func (f Facts) noteRestarts(members []view.Member) []view.Member {
	if !slices.ContainsFunc(members, f.hasRestarted) {
		return nil
	}
	members = slices.Clone(members)
	for i, m := range members {
		if c, _ := f.Peers.With(m.Store); f.hasRestarted(m) {
			members[i].NotedProcess = c.Incarnation
		}
	}
	return members
}

// reviseQuarantine ends or begins one, and reports whether the next view is needed to note a restart, or
// as a quarantine's second. Any other change to it concerns all, and is wanted for that.
func (p Planner) reviseQuarantine(next *view.View) (wanted bool) {
	v := p.View
	next.Doubted = false
	if p.Quarantine.over(p.Facts) {
		next.Quarantine = 0
	}
	if v.Doubted || p.MajorityWasDown() {
		next.Quarantine, next.LastQuarantine = next.Number, uint64(p.Incarnation)+next.Number
	}
	noted := p.noteRestarts(next.Members)
	if noted == nil {
		return v.Quarantine == v.Number
	}
	next.Members = noted
	return true
}

// A Quarantine is a member's count of how long the view's quarantine has lasted. The zero value
// counts none.
type Quarantine struct {
	id    uint64 // the view's LastQuarantine, once a later view than its first is installed
	since peer.Time
}

// A QuarantineAge is what a member tells the others of that count, so that it outlives any one process.
type QuarantineAge struct {
	ID     uint64
	Lasted time.Duration
}

// Install follows a view.
func (q *Quarantine) Install(now peer.Time, v *view.View) {
	switch {
	case v.Quarantine == 0 || v.Quarantine == v.Number:
		*q = Quarantine{}
	case v.LastQuarantine != q.id:
		*q = Quarantine{id: v.LastQuarantine, since: now}
	}
}

// Age returns the count.
func (q *Quarantine) Age(now peer.Time) QuarantineAge {
	if q.id == 0 {
		return QuarantineAge{}
	}
	return QuarantineAge{ID: q.id, Lasted: now - q.since}
}

// Heard takes another voter's count.
func (q *Quarantine) Heard(now peer.Time, age QuarantineAge) {
	if q.id != 0 && age.ID == q.id {
		q.since = min(q.since, now-max(age.Lasted, 0))
	}
}

func (q *Quarantine) over(f Facts) bool { return q.id != 0 && f.Now-q.since >= f.quarantineLength() }

// quarantineLength is the longest that any of the members would wait to found a cluster.
func (f Facts) quarantineLength() time.Duration {
	length := f.FoundingWait
	for _, s := range f.View.Sessions {
		if s.Store != 0 {
			length = max(length, s.TTL)
		}
	}
	return length
}

func (f Facts) quarantineProblem() errs.Problem {
	return waitsOutLeases(fmt.Sprintf("a majority of the members has restarted, so they grant nothing new for %v",
		f.quarantineLength()))
}
