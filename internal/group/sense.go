package group

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/codec"
	"github.com/peerlock/peerlock/ring"
)

// Peers are trusted not to lie, but what no node could have sent or stored must do
// no harm. These checks tell it from the rest.

const (
	maxAddr   = 512     // bytes; more than any host name and port
	maxNumber = 1 << 62 // of a view, so that counting on never wraps
)

// sound reports whether a view from the network or the disk can be used.
func (v *View) sound() bool {
	for i, s := range v.Sessions {
		if s.TTL < MinTTL || s.TTL > MaxTTL || len(s.Node) > MaxID || !owns(s.Run, s.ID) || i > 0 && v.Sessions[i-1].ID >= s.ID {
			return false
		}
	}
	if len(v.Members) > MaxMembers {
		return false
	}
	for i, m := range v.Members {
		if before := (View{Members: v.Members[:i]}); len(m.ID) > MaxID || len(m.Addr) > maxAddr || before.Votes(m.Disk) || i > 0 && v.Members[i-1].ID >= m.ID {
			return false
		}
	}
	return v.Cluster != 0 && v.Number < maxNumber && 0 < v.Floor && v.Floor < v.Ceiling &&
		min(v.Roll, v.Epoch, v.Electorate, v.Notice) > 0 && max(v.Roll, v.Epoch, v.Electorate, v.Notice) <= v.Number &&
		len(v.Sessions) <= MaxSessions && v.Settings.complete() && v.Settings.VirtualNodes <= ring.MaxVirtualNodes &&
		slices.ContainsFunc(v.Members, func(m Member) bool { return m.Disk != 0 })
}

// mayFollow reports whether some series of views could lead from the current one
// to v, which is sound and newer.
func (g *Group) mayFollow(v *View) bool {
	prev := g.view
	return prev.Number == 0 || v.Cluster == prev.Cluster && v.Settings == prev.Settings && v.Floor >= prev.Ceiling &&
		v.Roll >= prev.Roll &&
		(v.Epoch > prev.Number || v.Epoch == prev.Epoch && g.sameSeats(prev, v)) &&
		(v.Electorate > prev.Number || v.Electorate == prev.Electorate && slices.Equal(prev.Electors(), v.Electors()))
}

// owns reports whether a session is one that the process could have started.
func owns(run uint64, s alg.Session) bool { return uint64(s) > run && uint64(s)-run < 1<<32 }

// weigh returns the size of an envelope as this node would send it, and whether it
// could. What a peer has sent may be too large, since it can leave fields out.
func weigh(e *Envelope) (size int, ok bool) {
	data, err := codec.Marshal(e)
	return len(data), err == nil
}
