// Package view is the agreed state of a cluster: its members, its sessions, its
// leader, the range that tokens are drawn from, and the jobs that have run.
//
// A view is immutable, and is both stored and sent, so its structs only ever gain
// fields at their ends.
package view

import (
	"cmp"
	"slices"
	"sort"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
)

// A Member is a node with a store and a vote.
type Member struct {
	ID, Addr string
	// Store is 0 while the member is between losing one store and being swapped in
	// with another.
	Store peer.StoreID
	// Latest is the view in which its latest session joined. No earlier session
	// speaks for the member again, even if the latest leaves first.
	Latest uint64
	// NotedProcess is the last of its processes that started from its disk. The view that
	// noted it has allowed for what that disk may have forgotten.
	NotedProcess peer.Incarnation
}

// A Session is a process's time in the cluster under one lease.
type Session struct {
	ID          alg.Session // the incarnation, plus a serial number
	Incarnation peer.Incarnation
	Node        string
	Store       peer.StoreID // 0 for a client
	TTL         time.Duration
	Joined      uint64 // the view that added it
	Evicting    bool   // the members no longer renew its lease
	Status      Status
}

// Process returns the process that runs the session.
func (s *Session) Process() peer.Process {
	return peer.Process{Incarnation: s.Incarnation, Store: s.Store}
}

// A Status is what a session says about itself.
type Status struct {
	Version      uint64 // rises with each change, so that an old ping can't undo a newer one
	Candidate    bool   // it wants to lead
	StoreFailing bool   // its store has failed, or has been stalled for a TTL
	Flapping     bool   // it has crashed repeatedly, and has not stayed up for long yet
	Replica      bool   // it is a client under a registry, and has an advertised address
}

// A View is one state in the series that the members agree on.
type View struct {
	Cluster  uint64 // random, chosen at founding
	Number   uint64 // 0 before founding
	Settings Settings
	Members  []Member  // by ID
	Sessions []Session // by ID; a client's copy omits other clients

	// Each of these is the number of the last view that changed something.
	MembersVersion  uint64 // Members
	Epoch           uint64 // the identities of the coordinators
	ElectorsVersion uint64 // Electors
	ClientVersion   uint64 // anything that all clients should hear of

	Leader alg.Session
	Term   int64

	// Clocks run between these while this view is the newest. The next view's
	// range lies above, and so above any token that a dead session took.
	Floor, Ceiling int64

	LeadingClient Contact // zero unless the leader is a client
	// Outranked says that a client outranks the leader, or that the leader is a client and no
	// longer the nominee. Only the leader acts on it.
	Outranked bool

	Jobs []Job // by name; a client's copy has none

	LeaderLabel string // fixed for the term

	Remainders Remainders // as of the last change of members; a client's copy has none

	JobsErased uint64 // the last view that erased a job

	// Quarantine is 0, or the view that found a majority restarted.
	Quarantine uint64
	// LastQuarantine names the latest one, also once it has ended, by its first view and the process that planned
	// that. The view's number alone would not do, since a restored disk repeats those.
	LastQuarantine uint64
	// Doubted is no part of what was chosen. It marks a view that was planned before a majority restarted,
	// and chosen after, so that it could not begin the quarantine. The next view does.
	Doubted bool
}

// Withholds reports whether no token may be taken, and no term begun.
func (v *View) Withholds() bool { return v.Quarantine != 0 || v.Doubted }

// Session returns the session with that ID, or nil.
func (v *View) Session(id alg.Session) *Session {
	if i, ok := v.Search(id); ok {
		return &v.Sessions[i]
	}
	return nil
}

// Has reports whether the session is in the view.
func (v *View) Has(id alg.Session) bool { return v.Session(id) != nil }

// Search returns where a session is in Sessions, or would be.
func (v *View) Search(id alg.Session) (at int, found bool) {
	// A search by index copies no session.
	at = sort.Search(len(v.Sessions), func(i int) bool { return v.Sessions[i].ID >= id })
	return at, at < len(v.Sessions) && v.Sessions[at].ID == id
}

// Member returns the member with that ID, or nil.
func (v *View) Member(id string) *Member {
	for i := range v.Members {
		if v.Members[i].ID == id {
			return &v.Members[i]
		}
	}
	return nil
}

// Voter returns the member that has a store, or nil.
func (v *View) Voter(store peer.StoreID) *Member {
	for i := range v.Members {
		if v.Members[i].Store == store && store != 0 {
			return &v.Members[i]
		}
	}
	return nil
}

// IsVoter reports whether a store is a member's.
func (v *View) IsVoter(store peer.StoreID) bool { return v.Voter(store) != nil }

// Voters returns the stores of those members that have one.
func Voters(members []Member) peer.Voters {
	voters := make(peer.Voters, 0, len(members))
	for _, m := range members {
		if m.Store != 0 {
			voters = append(voters, m.Store)
		}
	}
	return voters
}

// Confirmed reports whether the members have chosen a view since they last changed.
// Until then they may not know of the change, and may need the old members to learn
// of it. So one that is removed stays until this holds.
func (v *View) Confirmed() bool { return v.Number > v.MembersVersion }

// Latest returns a member's latest session, or nil if that has ended.
func (v *View) Latest(m Member) *Session {
	for i := range v.Sessions {
		if s := &v.Sessions[i]; s.Joined == m.Latest && s.Store == m.Store && m.Store != 0 {
			return s
		}
	}
	return nil
}

// WithoutClients returns the view with only the members' sessions, and no jobs or remainders.
func (v *View) WithoutClients() *View {
	w := *v
	w.Sessions, w.Jobs = v.appendMembersSessions(make([]Session, 0, len(v.Members)+1)), nil
	w.Remainders = Remainders{}
	return &w
}

// usualMembers sizes scratch space, which then stays on the stack for most clusters.
const usualMembers = 8

func (v *View) appendMembersSessions(to []Session) []Session {
	for i := range v.Sessions {
		if v.Sessions[i].Store != 0 {
			to = append(to, v.Sessions[i])
		}
	}
	return to
}

// With returns v, plus the sessions that one process has in the whole view. A client
// gets only its own, so that its traffic does not grow with the other clients.
func (v *View) With(whole *View, client peer.Incarnation) *View {
	w := *v
	w.Sessions = slices.Clone(v.Sessions)
	first, _ := whole.Search(alg.Session(client))
	for i := first; i < len(whole.Sessions) && whole.Sessions[i].Incarnation == client; i++ {
		if at, there := w.Search(whole.Sessions[i].ID); !there {
			w.Sessions = slices.Insert(w.Sessions, at, whole.Sessions[i])
		}
	}
	return &w
}

// Peers returns the view as the lock algorithms see it.
func (v *View) Peers() alg.Cluster {
	w := View{Sessions: v.appendMembersSessions(make([]Session, 0, usualMembers))}
	c := alg.Cluster{Replicas: v.Settings.Replicas}
	c.Voters, c.Peers = slices.Grow(c.Voters, len(v.Members)), slices.Grow(c.Peers, len(w.Sessions))
	describe := func(s *Session) alg.Peer {
		return alg.Peer{
			ID: s.Node, Store: uint64(s.Store), Session: s.ID,
			StoreFailing: s.Status.StoreFailing, Flapping: s.Status.Flapping,
		}
	}
	for _, m := range v.Members {
		if s := w.Latest(m); s != nil {
			c.Voters = append(c.Voters, describe(s))
		} else if m.Store != 0 {
			c.Voters = append(c.Voters, alg.Peer{ID: m.ID, Store: uint64(m.Store)})
		}
	}
	slices.SortFunc(w.Sessions, func(a, b Session) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Joined, b.Joined))
	})
	for i := range w.Sessions {
		c.Peers = append(c.Peers, describe(&w.Sessions[i]))
	}
	return c
}

// Owns reports whether a session is one that the process could have started.
func Owns(p peer.Incarnation, s alg.Session) bool {
	return uint64(s) > uint64(p) && uint64(s)-uint64(p) < 1<<32
}
