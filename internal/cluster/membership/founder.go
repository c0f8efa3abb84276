package membership

import (
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
)

// A Founder decides when a member may take part in a founding.
//
// A blank one can't know what its predecessor promised, so it assumes, as a restarted member
// does, that it promised everyone a TTL at the moment that it became blank: every
// session that it knows or hears of, and unknown ones for [Config.FoundingWait].
//
// Every member, blank or not, also waits that long after it learns of a change of members.
// A lease may rest on a majority of the old ones, of which no store was lost.
type Founder struct {
	since peer.Time
	ttls  map[peer.Incarnation]time.Duration // 0 for one that says it holds nothing

	summoner      []string // the members of a cluster that summons this node
	summonedUntil peer.Time
}

// NewFounder returns the Founder of a member that has been blank since the given time.
func NewFounder(since peer.Time) *Founder {
	return &Founder{since: since, ttls: make(map[peer.Incarnation]time.Duration)}
}

// Heard takes a process's word on its TTL, and on whether it may hold anything.
func (fo *Founder) Heard(p peer.Incarnation, ttl time.Duration, idle bool) {
	if _, known := fo.ttls[p]; !known && len(fo.ttls) >= 2*view.MaxSessions {
		p, idle, ttl = 0, idle && fo.ttls[0] == 0, max(ttl, fo.ttls[0]) // the overflow shares an entry
	}
	if idle {
		ttl = 0
	}
	fo.ttls[p] = ttl
}

// Summoned takes a view that lists this node at its address, and reports whether to
// adopt it. That needs every listed peer to be a member, or else the list describes
// another cluster, which must wait while this one lives.
func (fo *Founder) Summoned(f Facts, v *view.View) (adopt bool) {
	if !slices.ContainsFunc(f.Seeds, func(m view.Member) bool { return v.Member(m.ID) == nil }) {
		return true
	}
	fo.summoner, fo.summonedUntil = nil, f.Now+lease.Silence(view.MaxTTL)
	for _, m := range v.Members {
		fo.summoner = append(fo.summoner, m.ID)
	}
	return false
}

// Obstacle says what still keeps this member from taking part in a founding, if anything.
func (fo *Founder) Obstacle(f Facts) errs.Problem {
	if f.Now < fo.summonedUntil && f.View.Number == 0 {
		return errs.Problem{Text: fmt.Sprintf("a running cluster with the members %q has this member's ID and "+
			"address; list those members (WithPeers) to rejoin it, or remove this one from it", fo.summoner)}
	}
	return waitsToFound(fo.Waiting(f))
}

// Waiting returns how long this member's wait is in all, or 0 once it is over.
func (fo *Founder) Waiting(f Facts) time.Duration {
	wait := f.FoundingWait
	for _, ttl := range fo.ttls {
		wait = max(wait, ttl)
	}
	for _, s := range f.View.Sessions {
		if _, heard := fo.ttls[s.Incarnation]; !heard && s.Incarnation != f.Incarnation {
			wait = max(wait, s.TTL)
		}
	}
	if f.Now < max(fo.since, f.MembersChangedAt)+wait {
		return wait
	}
	return 0
}

// waitsOutLeases is a problem that passes by itself, once the leases from before have run out.
func waitsOutLeases(who string) errs.Problem {
	return errs.Problem{Cause: errs.LeasesMayStand, Text: who + ", in case a lock from before is still held"}
}

func waitsToFound(wait time.Duration) errs.Problem {
	if wait == 0 {
		return errs.Problem{}
	}
	return waitsOutLeases(fmt.Sprintf("a member waits %v before it founds a cluster", wait))
}
