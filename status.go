package peerlock

import (
	"time"

	"github.com/peerlock/peerlock/internal/core"
)

// maxListed bounds [Status.Locks], so that Status stays cheap.
const maxListed = 1000

// A Status is what one node knows at one moment.
type Status struct {
	ID     string
	Client bool
	TTL    time.Duration

	// Ready is whether [Node.Ready] would return nil. If not, Problem says why.
	Ready   bool
	Problem string

	// View numbers the cluster's agreed states. While it is 0 the node has not found
	// its cluster, and the fields down to Term mean nothing.
	View         uint64
	Algorithm    Algorithm
	Election     Election
	Replicas     int
	VirtualNodes int
	Members      []Member
	Clients      int    // a client counts only itself
	Leader       string // the ID, or "" if there is none
	Term         int64

	Held, Waiting int      // this node's calls
	Locks         []Holder // up to 1,000 of those held
	Votes         int      // records of votes in this member's store, under Lin

	Stats
}

// A Member is a member as one node sees it.
type Member struct {
	ID, Addr string
	Voting   bool // false while it is being swapped in after losing its disk
	Up       bool // it answers this node
}

// Stats are a node's totals since it started.
type Stats struct {
	Waits   Histogram // of the calls that were granted
	Holds   Histogram
	Commits Histogram // writes to the store

	Losses        uint64 // locks that ended with ErrLost
	LeaderChanges uint64
	VotesLoaded   int // records of votes found in the store at the start

	Messages              uint64 // sent to other nodes by the algorithm and the election
	FramesSent, BytesSent uint64 // those, with heartbeats and all else
	BadFrames             uint64 // received and not understood
}

// A Histogram counts durations.
type Histogram struct {
	Count uint64
	Sum   time.Duration
	// Buckets[i] counts those of at most Bound(i) that are in no earlier bucket.
	// Longer ones are only in Count and Sum.
	Buckets [12]uint64
}

// Bound returns the upper limit of a bucket: 25 µs for the first, and four times
// as much for each that follows.
func (Histogram) Bound(bucket int) time.Duration { return 25 * time.Microsecond << (2 * bucket) }

func (h *Histogram) add(d time.Duration) {
	h.Count++
	h.Sum += d
	for i := range h.Buckets {
		if d <= h.Bound(i) {
			h.Buckets[i]++
			return
		}
	}
}

// Status returns a snapshot of this node, without using the network.
func (n *Node) Status() Status {
	s := Status{ID: n.driver.Config.ID, Client: n.driver.Config.Client, TTL: n.driver.Config.TTL}
	var locks []core.Holder
	n.driver.Step(func() {
		n.driver.Settle()
		m, v := n.driver.Machine, n.driver.Machine.Group.View()
		switch {
		case m.Stopped() != nil:
			s.Problem = m.Stopped().Error()
		case n.driver.DiskErr != nil:
			s.Problem = n.driver.DiskErr.Error()
		default:
			s.Ready, s.Problem = n.driver.Ready, m.Group.Problem()
		}
		s.View, s.Replicas, s.VirtualNodes = v.Number, v.Settings.Replicas, v.Settings.VirtualNodes
		_ = s.Algorithm.UnmarshalText([]byte(v.Settings.Algorithm)) // empty before founding
		_ = s.Election.UnmarshalText([]byte(v.Settings.Election))
		for _, member := range v.Members {
			s.Members = append(s.Members, Member{member.ID, member.Addr, member.Disk != 0, m.Group.Reaches(member.Disk)})
		}
		for _, session := range v.Sessions {
			if session.Disk == 0 {
				s.Clients++
			}
		}
		s.Leader, s.Term = n.leader.ID, n.leader.Term
		s.Held, s.Waiting = m.Counts()
		locks, s.Votes, s.Stats = m.Holdings(maxListed), m.Votes(), n.stats
		s.Messages, s.BadFrames = m.Group.Posted(), n.driver.BadFrames
	})
	s.Locks = n.describe(locks)
	s.FramesSent, s.BytesSent = n.driver.Traffic()
	return s
}
