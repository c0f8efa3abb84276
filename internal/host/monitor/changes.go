package monitor

import (
	"cmp"
	"log/slog"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/host/logqueue"
)

const twoMembers = "a cluster of two members tolerates no failure; add a third, for example with `peerlock serve`"

// A changeLog tells a member's log how each view differs from the last that it saw.
type changeLog struct {
	inFleet bool // the member is a replica's

	queue  *logqueue.Queue
	silent []lease.Note // as of the last tick, since a view that drops a session does not say why
	view   *view.View
	term   int64  // the last that it told of
	leader string // of that term
	lost   bool   // that leader has since been evicted, or has gone silent
}

// follow takes the next view. In a fleet the lead and the members change with every replica that is deployed,
// so there only a loss is above the debug level.
func (c *changeLog) follow(now peer.Time, next *view.View) {
	prev := c.view
	c.view = next
	if prev != nil && prev.Number > 0 {
		c.members(prev, next)
		c.sessions(now, prev, next)
	}
	if id := leaderID(next); id != "" && next.Term != c.term {
		if prev != nil { // the stored leader may be long gone
			attrs := []slog.Attr{slog.String("id", id), slog.Int64("term", next.Term)}
			if c.leader != "" {
				attrs = append(attrs, slog.String("previous", c.leader))
			}
			level := slog.LevelInfo
			if c.inFleet && !c.lost {
				level = slog.LevelDebug
			}
			c.queue.Log(level, "new leader", attrs...)
		}
		c.term, c.leader, c.lost = next.Term, id, false
	}
}

func leaderID(v *view.View) string {
	if s := v.Session(v.Leader); s != nil {
		return s.Node
	}
	return ""
}

func (c *changeLog) members(prev, next *view.View) {
	level := slog.LevelInfo
	if c.inFleet {
		level = slog.LevelDebug
	}
	for _, m := range prev.Members {
		if next.Member(m.ID) == nil {
			c.queue.Log(level, "a member was removed", slog.String("id", m.ID))
		}
	}
	for _, m := range next.Members {
		id, old := slog.String("id", m.ID), prev.Member(m.ID)
		if old == nil {
			c.queue.Log(level, "a member was added", id, slog.String("addr", m.Addr))
			continue
		}
		if m.Addr != old.Addr {
			c.queue.Log(slog.LevelInfo, "a member has moved", id, slog.String("addr", m.Addr))
		}
		if m.Store != old.Store && m.Store != 0 { // a swap goes through 0
			c.queue.Log(slog.LevelWarn, "a member's disk was replaced", id)
		}
	}
	if len(next.Members) == 2 && len(prev.Members) != 2 && !c.inFleet {
		c.queue.Log(slog.LevelWarn, twoMembers)
	}
}

// sessions walks both lists at once, since they are in order and may be long.
func (c *changeLog) sessions(now peer.Time, prev, next *view.View) {
	rest := next.Sessions
	for _, s := range prev.Sessions {
		for len(rest) > 0 && rest[0].ID < s.ID {
			rest = rest[1:]
		}
		switch stays := len(rest) > 0 && rest[0].ID == s.ID; {
		case s.Evicting:
		case stays && rest[0].Evicting:
			c.ended(s, "a node was evicted")
		case !stays && c.lapsed(now, s):
			c.ended(s, "a silent node's lease ran out")
		}
	}
}

func (c *changeLog) ended(s view.Session, how string) {
	c.lost = c.lost || s.Node == c.leader
	c.queue.Log(slog.LevelWarn, how+", which ends its locks", slog.String("id", s.Node))
}

// lapsed tells a session that has been silent for about its TTL from one that has left.
func (c *changeLog) lapsed(now peer.Time, s view.Session) bool {
	i, found := slices.BinarySearchFunc(c.silent, s.ID, func(n lease.Note, id alg.Session) int {
		return cmp.Compare(n.Session, id)
	})
	return found && now-c.silent[i].Silent >= s.TTL-lease.Silence(s.TTL)
}
