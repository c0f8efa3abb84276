package service

import (
	"cmp"
	"time"

	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/service/holdup"
	"github.com/peerlock/peerlock/internal/service/message"
)

// An outlook is what the node knows of names that are held up.
type outlook struct {
	tracker  *holdup.Tracker
	bulletin []byte // this member's notice as its pongs carry it, or nil
	stuck    bool
	impasse  string // see [holdup.Tracker.Impasse]
	usedUpIn uint64 // the view whose range was used up at the last tick, or 0
}

// Stuck reports whether no name has been granted for longer than a dead node like this one would explain.
func (s *Service) Stuck() bool { return s.outlook.stuck }

// problem returns the reason for a try to give up once it has waited for a TTL, or "". Whatever else
// it may be waiting for ends with a silent node's lease.
func (s *Service) problem() string { return cmp.Or(s.base.Problem(), s.outlook.impasse) }

// outOfTokens reports whether the range was used up at the last tick too, and is called at each. A
// new view normally comes well within a tick.
func (s *Service) outOfTokens() bool {
	before := s.outlook.usedUpIn
	s.outlook.usedUpIn = 0
	if s.base.Clock.UsedUp() {
		s.outlook.usedUpIn = s.base.View().Number
	}
	return before != 0 && before == s.outlook.usedUpIn
}

func (s *Service) holdupFacts() holdup.Facts {
	f := holdup.Facts{View: s.base.View(), NoTokens: s.base.Clock.UsedUp()}
	f.Roster, f.Coordinators = s.handover.Roster()
	return f
}

// ownHoldup returns this member's notice, leaving out a handover that is younger than minAge.
func (s *Service) ownHoldup(minAge time.Duration) (n holdup.Notice) {
	if h, ok := s.handover.Awaited(); ok && h.Age >= minAge {
		n = holdup.Notice{Awaits: h.Session.Node, TTL: h.Session.TTL, Known: h.Known, Shut: s.handover.Shut()}
	}
	if s.base.Stalled() {
		backend, _ := catalog.Lookup(s.base.View().Settings)
		n.Stalled = backend != nil && backend.Majorities
	}
	return n
}

// reviewHoldups works out what this member's pongs say until the next tick. Others believe
// that for a heartbeat, so they are not told of a handover that is over within a tick.
func (s *Service) reviewHoldups(tick time.Duration) {
	o, n, ttl := &s.outlook, s.ownHoldup(tick), s.base.Node.TTL
	n.NoTokens = s.outOfTokens()
	o.bulletin = nil
	if n != (holdup.Notice{}) {
		o.bulletin = message.Encode(message.Message{Holdup: &n})
	}
	o.tracker.Heard(s.base.Node.Incarnation, n, nil)
	facts := s.holdupFacts()
	o.tracker.Review(s.now, facts)
	facts.NoTokens = n.NoTokens
	o.impasse = o.tracker.Impasse(facts)
	_, all := o.tracker.Lasted(s.now)
	o.stuck = all > ttl+lease.Heartbeat(ttl)
}

func (s *upcalls) Bulletin() []byte { return s.outlook.bulletin }

func (s *upcalls) HeardBulletin(from peer.Incarnation, bulletin []byte, sightings []wire.Sighting) {
	var n holdup.Notice
	if m := message.Decode(bulletin); m.Holdup != nil {
		n = *m.Holdup
	}
	var reaches []peer.Incarnation
	for _, seen := range sightings[:min(len(sightings), view.MaxMembers)] {
		reaches = append(reaches, seen.Process.Incarnation)
	}
	s.outlook.tracker.Heard(from, n, reaches)
}

// Holdup says what may keep a name from being granted, or any name if that is empty, and
// for how long some name has been held up.
func (s *Service) Holdup(name string) (h Holdup, age time.Duration) {
	t := s.outlook.tracker
	t.Heard(s.base.Node.Incarnation, s.ownHoldup(0), nil)
	age, _ = t.Lasted(s.now)
	return t.Find(s.holdupFacts(), name), age
}
