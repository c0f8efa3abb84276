package view

import (
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/ring"
)

// Limits on a view.
const (
	MaxMembers  = 64
	MaxSessions = 10_000
	MaxID       = 128 // bytes
	MaxAddr     = 512 // bytes; more than any host name and port
	MaxLabel    = 256 // bytes

	MinTTL = 100 * time.Millisecond
	MaxTTL = 24 * time.Hour

	maxNumber = 1 << 62 // so that counting on never wraps
)

// Valid reports whether a view from the network or the store can be used. Peers are
// trusted not to lie, but what no node could have made must do no harm.
func (v *View) Valid() bool {
	return v.validNumbers() && v.validMembers() && v.validSessions() && v.validLeader() && v.validJobs() &&
		v.Settings.complete() && v.Settings.VirtualNodes <= ring.MaxVirtualNodes
}

func (v *View) validNumbers() bool {
	versions := []uint64{v.MembersVersion, v.Epoch, v.ElectorsVersion, v.ClientVersion}
	versionsArePast := slices.Min(versions) > 0 && max(slices.Max(versions), v.Quarantine) <= v.Number
	hasRange := 0 < v.Floor && v.Floor < v.Ceiling
	return v.Cluster != 0 && v.Number < maxNumber && versionsArePast && hasRange
}

func (v *View) validMembers() bool {
	if len(v.Members) > MaxMembers {
		return false
	}
	for i, m := range v.Members {
		earlier := View{Members: v.Members[:i]}
		inOrder := i == 0 || v.Members[i-1].ID < m.ID
		if len(m.ID) > MaxID || len(m.Addr) > MaxAddr || earlier.IsVoter(m.Store) || !inOrder {
			return false
		}
	}
	return slices.ContainsFunc(v.Members, func(m Member) bool { return m.Store != 0 })
}

func (v *View) validSessions() bool {
	for i, s := range v.Sessions {
		inOrder := i == 0 || v.Sessions[i-1].ID < s.ID
		if s.TTL < MinTTL || s.TTL > MaxTTL || len(s.Node) > MaxID || !Owns(s.Incarnation, s.ID) || !inOrder {
			return false
		}
	}
	return len(v.Sessions) <= MaxSessions && len(v.Remainders.Sessions) <= MaxSessions
}

func (v *View) validLeader() bool {
	return len(v.LeadingClient.ID) <= MaxID && len(v.LeadingClient.Addr) <= MaxAddr && len(v.LeaderLabel) <= MaxLabel
}

// Seats picks the coordinators of a view.
type Seats func(*View) []alg.Seat

// Same reports whether two views have the same coordinators.
func (seats Seats) Same(v, w *View) bool {
	return slices.EqualFunc(seats(v), seats(w), func(a, b alg.Seat) bool { return a.Identity == b.Identity })
}

// MayFollow reports whether some series of views could lead from prev to v.
func (v *View) MayFollow(prev *View, seats Seats) bool {
	if prev.Number == 0 {
		return true
	}
	sameCluster := v.Cluster == prev.Cluster && v.Settings == prev.Settings
	later := v.Number > prev.Number && v.Floor >= prev.Ceiling
	forgets := v.MembersVersion < prev.MembersVersion || v.Term < prev.Term
	if !sameCluster || !later || forgets {
		return false
	}
	// What a version stands for has either changed since prev, or is just as it was.
	seatsFollow := v.Epoch > prev.Number || v.Epoch == prev.Epoch && seats.Same(prev, v)
	electorsFollow := v.ElectorsVersion > prev.Number ||
		v.ElectorsVersion == prev.ElectorsVersion && slices.Equal(prev.Electors(), v.Electors())
	return seatsFollow && electorsFollow
}
