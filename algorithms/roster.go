package algorithms

import (
	"math/bits"
	"slices"

	"github.com/peerlock/peerlock/ring"
)

// A Peer is a member, or one of its sessions.
type Peer struct {
	ID           string
	Store        uint64  // the identity of its store
	Session      Session // 0 if it is down
	StoreFailing bool    // its store has failed or stalled
	Flapping     bool    // it has crashed repeatedly, and is likely to again
}

// A Cluster is what a Backend picks its coordinators from.
type Cluster struct {
	// Voters lists the members in ID order, each with its latest session. Once a
	// session has been replaced there, it never comes back.
	Voters []Peer
	// Peers lists the members' sessions by ID, then oldest first. A member that
	// has restarted has two until the first is proved dead.
	Peers []Peer
	// Replicas is the setting of that name: how many coordinators a name has under Lin.
	Replicas int
}

// A Seat is a coordinator's place on the hash ring.
type Seat struct {
	ID      string
	Session Session
	// Identity names whatever keeps the coordinator's state. A new epoch begins
	// whenever the seats' identities change.
	Identity uint64
}

// A SeatSet has one bit for each seat of a list.
type SeatSet uint64

// SeatOf returns the seat that a session has. It is empty for a coordinator's earlier session.
func SeatOf(seats []Seat, s Session) SeatSet {
	if i := slices.IndexFunc(seats, func(seat Seat) bool { return seat.Session == s }); i >= 0 {
		return 1 << i
	}
	return 0
}

// Has reports whether the set has the seat with that index.
func (s SeatSet) Has(seat int) bool { return s&(1<<seat) != 0 }

// Size counts the seats.
func (s SeatSet) Size() int { return bits.OnesCount64(uint64(s)) }

// SessionSeats is Backend.Seats for coordinators that keep their state in
// memory. A member's oldest session keeps the seat until it is proved dead: a
// handover would have to wait for that anyway, and would hold up every name.
func SessionSeats(c Cluster) []Seat {
	var seats []Seat
	for _, p := range c.Peers {
		if len(seats) == 0 || seats[len(seats)-1].ID != p.ID {
			seats = append(seats, Seat{ID: p.ID, Session: p.Session, Identity: uint64(p.Session)})
		}
	}
	return seats
}

// A Roster is who takes part in a lock algorithm. It is immutable.
type Roster struct {
	Cluster
	Seats []Seat
	Ring  *ring.Ring         // of the seats' IDs
	Live  func(Session) bool // on a client, false for other clients
}

// Owner returns the coordinator that name hashes to, or 0 if there is none.
func (r *Roster) Owner(name string) Session {
	var one [1]int
	for _, seat := range r.Ring.AppendOwners(one[:0], name, 1) {
		return r.Seats[seat].Session
	}
	return 0
}

// Seated reports whether s is a coordinator.
func (r *Roster) Seated(s Session) bool { return SeatOf(r.Seats, s) != 0 }
