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
	for i, s := range v.Sessions {
		if s.TTL < MinTTL || s.TTL > MaxTTL || len(s.Node) > MaxID || !Owns(s.Incarnation, s.ID) || i > 0 && v.Sessions[i-1].ID >= s.ID {
			return false
		}
	}
	if len(v.Members) > MaxMembers || len(v.LeadingClient.ID) > MaxID || len(v.LeadingClient.Addr) > MaxAddr || len(v.LeaderLabel) > MaxLabel {
		return false
	}
	for i, m := range v.Members {
		if before := (View{Members: v.Members[:i]}); len(m.ID) > MaxID || len(m.Addr) > MaxAddr || before.IsVoter(m.Store) || i > 0 && v.Members[i-1].ID >= m.ID {
			return false
		}
	}
	versions := []uint64{v.MembersVersion, v.Epoch, v.ElectorsVersion, v.ClientVersion}
	return v.Cluster != 0 && v.Number < maxNumber && 0 < v.Floor && v.Floor < v.Ceiling &&
		slices.Min(versions) > 0 && slices.Max(versions) <= v.Number &&
		len(v.Sessions) <= MaxSessions && v.validJobs() && v.Settings.complete() && v.Settings.VirtualNodes <= ring.MaxVirtualNodes &&
		slices.ContainsFunc(v.Members, func(m Member) bool { return m.Store != 0 })
}

// Seats picks the coordinators of a view.
type Seats func(*View) []alg.Seat

// Same reports whether two views have the same coordinators.
func (seats Seats) Same(v, w *View) bool {
	return slices.EqualFunc(seats(v), seats(w), func(a, b alg.Seat) bool { return a.Identity == b.Identity })
}

// MayFollow reports whether some series of views could lead from prev to v.
func (v *View) MayFollow(prev *View, seats Seats) bool {
	return prev.Number == 0 || v.Number > prev.Number && v.Cluster == prev.Cluster && v.Settings == prev.Settings &&
		v.Floor >= prev.Ceiling && v.MembersVersion >= prev.MembersVersion &&
		(v.Epoch > prev.Number || v.Epoch == prev.Epoch && seats.Same(prev, v)) &&
		(v.ElectorsVersion > prev.Number || v.ElectorsVersion == prev.ElectorsVersion && slices.Equal(prev.Electors(), v.Electors()))
}
