// Package membership decides what the next view should say: who founds the cluster,
// which sessions join and leave, which member changes, and who leads. Agreeing on that
// view is Paxos's job.
//
// It guarantees that a view drops a session only if that has left or is proved expired,
// and changes at most one voter, so that every majority overlaps those of the view
// before. A founding does neither, and waits out every lease instead. It assumes that each
// view is planned from the one just before it.
package membership

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/detector"
)

// Config is how a node was started.
type Config struct {
	ID string
	peer.Process
	TTL time.Duration

	// Seeds is the peer list, by ID. A client's may lack IDs.
	Seeds    []view.Member
	Settings view.Settings

	Unix  time.Duration // the time of day at Time 0
	Range int64         // the least width of a view's range; only the simulator varies it

	Floor     int64         // the least token of a cluster that this member founds
	TokenLead time.Duration // how far ranges are ahead of the time of day; 0 outside tests

	// FoundingWait is how long a blank member waits for the leases of its predecessor, and the
	// least that a quarantine lasts. It is 0 under a registry, where the fleet does the waiting, and on
	// a network in memory, as for InProcess and in tests.
	FoundingWait time.Duration
}

// A Profile is what a process has said about itself in heartbeats. A ping or pong that a later one of its
// kind has overtaken changes nothing here: it would put the process's clock back by its delay.
type Profile struct {
	Cluster      uint64
	StoreFailing bool
	Warning      string        // a member's, for operators
	PingedAt     peer.Time     // when it last asked, by its own clock
	Restarted    bool          // it has started from its disk, and knows of no view that notes this
	Unix         time.Duration // its time of day at this node's Time 0

	Bootstrap    *Bootstrap    // nil if its store has ever had a vote
	View         uint64        // the view that it had when it said so
	AskedAt      peer.Time     // when it was asked
	FoundingWait time.Duration // set while that wait is all that keeps it from founding a cluster

	Remainders   *view.Remainders // of a voter's promises, or nil
	RemaindersAt peer.Time        // when they arrived
}

// A Contact is another process as this node knows it.
type Contact = detector.Contact[Profile]

// Peers tells who is reachable. A [detector.Detector] does.
type Peers interface {
	Reaches(peer.StoreID) bool
	With(peer.StoreID) (Contact, bool)
	At(addr string) (Contact, bool)
	Trouble(addr string) string
}

// Facts is what a node knows at one moment. Nothing in this package changes it.
type Facts struct {
	*Config
	Now    peer.Time
	View   *view.View
	Voters peer.Voters // of View
	Peers  Peers

	// MembersChangedAt is when this node learned of the current members.
	MembersChangedAt peer.Time
	// Removed is those of them that an operator has asked to remove, while most stores are lost.
	Removed []string
}

// Quorum reports whether a majority of members is answering.
func (f Facts) Quorum() bool { return f.Voters.Majority(f.Peers.Reaches) }

// Healthy reports whether a majority of members is answering and can store.
func (f Facts) Healthy() bool { return f.Voters.Majority(f.healthy) }

func (f Facts) healthy(s peer.StoreID) bool {
	c, _ := f.Peers.With(s)
	return f.Peers.Reaches(s) && !c.Profile.StoreFailing
}

// TimeOfDay returns a Unix time that a majority's clocks have reached, or 0 if too few are
// heard. So one clock that is far ahead uses up no tokens.
func (f Facts) TimeOfDay(voters peer.Voters) time.Duration {
	clocks := make([]time.Duration, 0, 8) // on the stack, for most clusters
	for _, s := range voters {
		if s == f.Store {
			clocks = append(clocks, f.Unix)
		} else if c, ok := f.Peers.With(s); ok && c.Profile.Unix != 0 { // a refusal tells no time
			clocks = append(clocks, c.Profile.Unix)
		}
	}
	slices.Sort(clocks)
	if i := len(clocks) - 1 - len(voters)/2; i >= 0 {
		return clocks[i] + f.Now
	}
	return 0
}

// Addresses returns where members are, or may be. The peer list is only where to look
// first: an entry that leads to no member is dropped once the node has joined.
func (f Facts) Addresses(joined bool, newcomers []string) []string {
	addrs := make([]string, 0, len(f.View.Members))
	add := func(addr string) {
		if !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	for _, m := range f.View.Members {
		if m.Store == 0 || m.Store != f.Store {
			add(m.Addr)
		}
	}
	settled := joined && f.Quorum()
	for _, m := range f.Seeds {
		if c, ok := f.Peers.At(m.Addr); ok {
			m.ID = c.ID
		}
		outdated := settled && f.View.Member(m.ID) == nil
		if !f.isSelf(m) && !outdated {
			add(m.Addr)
		}
	}
	for _, addr := range newcomers {
		add(addr)
	}
	return addrs
}

// isSelf reports whether m has this member's ID. A client is no member, whatever its ID.
func (f Facts) isSelf(m view.Member) bool { return m.ID == f.ID && f.Store != 0 }

// Expects reports whether the peer list or the view has a node with that ID at addr.
func (f Facts) Expects(id, addr string) bool {
	there := func(m view.Member) bool { return m.Addr == addr && (m.ID == "" || m.ID == id) }
	return slices.ContainsFunc(f.Seeds, there) || slices.ContainsFunc(f.View.Members, there)
}
