package group

import (
	"cmp"
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
)

// Limits on a view.
const (
	MaxMembers  = 64
	MaxSessions = 10_000
	MaxID       = 128 // bytes
)

// A Member is a node with a disk and a say.
type Member struct {
	ID, Addr string
	// Disk is the identity of its data directory. It is 0 while the member is
	// between losing one disk and being swapped in with another.
	Disk uint64
	// Latest is the view in which its latest session joined. No earlier session
	// speaks for the member again, even if the latest leaves first.
	Latest uint64
}

// A Session is a node's run under one lease.
type Session struct {
	ID     alg.Session // its process's Run, plus a serial number
	Run    uint64
	Node   string
	Disk   uint64 // 0 for a client
	TTL    time.Duration
	Joined uint64 // the view that added it
	// Evicting tells members to renew it no more.
	Evicting bool
	Stance   Stance
}

// A Stance is what a member's session says about itself.
type Stance struct {
	Version  uint64 // so that an old ping can't undo a newer one
	Standing bool   // it wants to lead
	Diskless bool   // its disk has failed, or has been stalled for a TTL
}

// A View is the agreed state of the cluster. It is immutable, and both stored
// and sent: only append fields.
type View struct {
	Cluster  uint64 // random, chosen at founding
	Number   uint64 // 0 before founding
	Settings Settings
	Members  []Member  // by ID
	Sessions []Session // by ID; a client's copy omits other clients

	// Each of these is the number of the last view that changed something.
	Roll       uint64 // Members
	Epoch      uint64 // the identities of the coordinators
	Electorate uint64 // Electors
	Notice     uint64 // anything that all clients should hear of

	Leader alg.Session
	Term   int64

	// Clocks run between these while this view is the newest. The next view's
	// range lies above, and so above any token that a dead session took.
	Floor, Ceiling int64
}

// Session returns the session with that ID, or nil.
func (v *View) Session(id alg.Session) *Session {
	if i, ok := v.seek(id); ok {
		return &v.Sessions[i]
	}
	return nil
}

// Has reports whether the session is in the view.
func (v *View) Has(id alg.Session) bool { return v.Session(id) != nil }

func (v *View) seek(id alg.Session) (int, bool) {
	return slices.BinarySearchFunc(v.Sessions, id, func(s Session, id alg.Session) int { return cmp.Compare(s.ID, id) })
}

// Member returns the member with that ID, or nil.
func (v *View) Member(id string) *Member {
	if i := slices.IndexFunc(v.Members, func(m Member) bool { return m.ID == id }); i >= 0 {
		return &v.Members[i]
	}
	return nil
}

// Votes reports whether disk is a member's.
func (v *View) Votes(disk uint64) bool {
	return disk != 0 && slices.ContainsFunc(v.Members, func(m Member) bool { return m.Disk == disk })
}

// confirmed reports whether the members have chosen a view since they last
// changed. Until then they may not know of the change, and may need the old
// members to learn of it. So one that is removed stays until this holds.
func (v *View) confirmed() bool { return v.Number > v.Roll }

// latest returns a member's latest session, or nil if that has ended.
func (v *View) latest(m Member) *Session {
	for i := range v.Sessions {
		if s := &v.Sessions[i]; s.Joined == m.Latest && s.Disk == m.Disk && m.Disk != 0 {
			return s
		}
	}
	return nil
}

// Peers returns the view as the lock algorithms see it.
func (v *View) Peers() alg.Cluster {
	core := View{Sessions: v.memberSessions()}
	c := alg.Cluster{
		Voters: make([]alg.Peer, 0, len(v.Members)), Peers: make([]alg.Peer, 0, len(core.Sessions)),
		Replicas: v.Settings.Replicas,
	}
	peer := func(s *Session) alg.Peer {
		return alg.Peer{ID: s.Node, Disk: s.Disk, Session: s.ID, Diskless: s.Stance.Diskless}
	}
	for _, m := range v.Members {
		if s := core.latest(m); s != nil {
			c.Voters = append(c.Voters, peer(s))
		} else if m.Disk != 0 {
			c.Voters = append(c.Voters, alg.Peer{ID: m.ID, Disk: m.Disk})
		}
	}
	slices.SortFunc(core.Sessions, func(a, b Session) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Joined, b.Joined))
	})
	for i := range core.Sessions {
		c.Peers = append(c.Peers, peer(&core.Sessions[i]))
	}
	return c
}

func (v *View) memberSessions() []Session {
	sessions := make([]Session, 0, len(v.Members)+1)
	for _, s := range v.Sessions {
		if s.Disk != 0 {
			sessions = append(sessions, s)
		}
	}
	return sessions
}

// majority reports whether more than half of the voting members pass the test.
func majority(members []Member, test func(disk uint64) bool) bool {
	lead := 0
	for _, m := range members {
		switch {
		case m.Disk == 0:
		case test(m.Disk):
			lead++
		default:
			lead--
		}
	}
	return lead > 0
}
