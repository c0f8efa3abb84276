package peerlock

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/fleet"
	"github.com/peerlock/peerlock/internal/host/driver"
	"github.com/peerlock/peerlock/internal/host/monitor"
)

// A Status is what one node knows at one moment.
type Status struct {
	ID     string
	Client bool // it was started with [AsClient]
	TTL    time.Duration

	// Ready is whether [Node.Ready] would return nil. If not, Problem says why.
	Ready   bool
	Problem string

	// Holdup says what keeps some names or all from being granted although a majority
	// answers, or is "". The node stays ready unless that is all names, for over a TTL.
	Holdup string

	// Warning says what will become a problem unless somebody acts, or is "": that the registry is failing,
	// and for how long locks can do without it; that a certificate expires soon; that renewed credentials
	// can't be used; or that a peer list is out of date. A node with none of its own passes on a member's.
	Warning string

	// View numbers the cluster's agreed states. While it is 0 the node has not found
	// its cluster, and the fields down to Term mean nothing.
	View         uint64
	Algorithm    Algorithm
	Election     Election
	Replicas     int
	VirtualNodes int
	Members      []Member
	Ring         []string // the members on the hash ring, which coordinate names
	Clients      int      // a client counts only itself; [Node.Clients] asks the members
	ClientList   []Client // those that are counted, by ID
	Leader       string   // the ID, or "" if there is none
	Term         int64    `json:",string"` // since jq and JavaScript would round a number

	Held, Waiting int      // this node's calls
	Locks         []Holder // up to 1,000 of those held
	Votes         int      // votes on this member's record under Lin, plus one for each busy node

	OldestHold time.Duration // the age of this node's oldest lock, or 0

	// RecentWaits has the waits that were granted or timed out in each 10 s of the last
	// ten minutes, the latest last.
	RecentWaits []Histogram

	// Jobs has this node's calls of Every and Schedule, by name. [Node.Jobs] asks for the cluster's.
	Jobs []ScheduledJob

	// Shards has this node's calls of [Shards.Run], by group. [Node.ShardGroups] asks for the cluster's.
	Shards []ShardShare

	Stats
}

// A Member is a member as one node sees it.
type Member struct {
	ID, Addr string
	Voting   bool // false while its disk is failing, or a new one is being swapped in
	Up       bool // it answers this node

	// Host is the ID of the replica that runs it, under a registry. Addr is then that replica's.
	Host string

	// Problem says what the cluster knows to be wrong with it, other than silence, or is "".
	Problem string
}

// A Client is a node that is no member, or a replica.
type Client struct {
	ID      string
	TTL     time.Duration // for how long its locks would outlive it
	Replica bool          // it has a registry, and not [AsClient]
}

// Clients asks the members which clients have a lease, and returns them by ID. Unlike
// [Node.Holders], it does not wait for nodes that are silent.
func (n *Node) Clients(ctx context.Context) ([]Client, error) {
	found, err := n.driver.Clients(ctx)
	return describeClients(found), err
}

func describeClients(found []driver.Client) (clients []Client) {
	for _, c := range found {
		clients = append(clients, Client(c))
	}
	slices.SortFunc(clients, func(a, b Client) int { return cmp.Compare(a.ID, b.ID) })
	return clients
}

// Stats are a node's totals since it started. The waits and holds leave out roles.
type Stats struct {
	Waits   Histogram // of the calls that were granted
	Holds   Histogram
	Commits Histogram // writes to the store

	Losses        uint64 // locks that ended with ErrLost
	Timeouts      uint64 // calls whose deadline passed while they waited
	Deadlocks     uint64 // calls that failed with ErrDeadlock
	LeaderChanges uint64
	VotesLoaded   int // records of votes found in the store at the start

	JobRuns     uint64 // calls of the functions of Once, Every and Schedule
	JobFailures uint64 // those that returned an error or panicked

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
func (Histogram) Bound(bucket int) time.Duration { return monitor.Bound(bucket) }

// Status returns a snapshot of this node, without using the network.
func (n *Node) Status() Status {
	d := n.driver.Status()
	v, clients := d.View, describeClients(d.View.Clients())
	s := Status{
		ID: d.Config.ID, Client: d.Config.Client && !d.Config.MayVote, TTL: d.Config.TTL,
		Ready: d.Ready, Problem: d.Problem, Holdup: d.Holdup, Warning: d.Warning,
		View: v.Number, Replicas: v.Settings.Replicas, VirtualNodes: v.Settings.VirtualNodes,
		Clients: len(clients), ClientList: clients, Leader: d.Leader.ID, Term: d.Leader.Term,
		Held: d.Held, Waiting: d.Waiting, Locks: n.describe(d.Locks), Votes: d.Votes, OldestHold: d.OldestHold,
		Stats: Stats{
			Waits: Histogram(d.Waits), Holds: Histogram(d.Holds), Commits: Histogram(d.Commits),
			Losses: d.Losses, Timeouts: d.Timeouts, Deadlocks: d.Deadlocks,
			LeaderChanges: d.LeaderChanges, VotesLoaded: d.VotesLoaded,
			JobRuns: d.JobRuns, JobFailures: d.JobFailures,
			Messages: d.Posted, FramesSent: d.FramesSent, BytesSent: d.BytesSent, BadFrames: d.BadFrames,
		},
	}
	_ = s.Algorithm.UnmarshalText([]byte(v.Settings.Algorithm)) // empty before founding
	_ = s.Election.UnmarshalText([]byte(v.Settings.Election))
	for _, h := range d.RecentWaits {
		s.RecentWaits = append(s.RecentWaits, Histogram(h))
	}
	for _, j := range d.Jobs {
		s.Jobs = append(s.Jobs, ScheduledJob{describeJob(j.Job), j.Overdue})
	}
	for _, t := range sortTallies(d.Shards) {
		s.Shards = append(s.Shards, describeShare(t))
	}
	for _, seat := range catalog.Seats(v) {
		s.Ring = append(s.Ring, seat.ID)
	}
	for i, up := range d.Up {
		s.Members = append(s.Members, describeMember(v, v.Members[i], up))
	}
	return s
}

func describeMember(v *view.View, m view.Member, up bool) Member {
	d := Member{ID: m.ID, Addr: m.Addr, Voting: true, Up: up}
	if host, onReplica := fleet.HostAt(m.Addr); onReplica {
		d.Host, d.Addr = host.ID, host.Addr
	}
	switch session := v.Latest(m); {
	case m.Store == 0:
		d.Voting, d.Problem = false, "it has lost its disk, and does not vote until the new one is swapped in"
	case session == nil:
	case session.Status.StoreFailing:
		d.Voting, d.Problem = false, "it can't write to its disk, so it has stopped voting"
	case session.Status.Flapping:
		d.Problem = "it has crashed repeatedly, and is not relied on until it has stayed up for six TTLs"
	}
	return d
}
