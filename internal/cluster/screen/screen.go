// Package screen tells whether an envelope belongs to this node's cluster and history. If
// not, one of the two ends gives way, or both go on apart.
//
// It guarantees that no envelope passes from another cluster, from a history that has
// forked, or from a store that is known to have gone back in time or to be in use twice.
// It assumes that the node acts on each verdict before it screens the next envelope.
package screen

import (
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/detector"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

const restored = "a data directory was restored from a backup, or copied"

// The warnings of a verdict.
const (
	WentBack    = "this member's disk has gone back in time, so it starts afresh and will be swapped in: " + restored
	ClusterGone = "this node's cluster is gone, or was founded again after its members lost their disks; " +
		"it joins the new one"
	HistoryDropped = "the cluster's history has gone back or split, so this node drops its own and rejoins: " +
		restored + ", or most of them were lost"
	HistoryDiffers = "another node knows a different history of the cluster: " +
		restored + ", or most of them were lost"
)

// Config is a Screen's inputs.
type Config struct {
	Facts func() membership.Facts
	// Enrolled reports whether the node's store has had a vote in some view.
	Enrolled func() bool
	Seats    view.Seats
	// Peers is told where other clusters answer.
	Peers *detector.Detector[membership.Profile]
}

// A Verdict is what to do about an envelope that does not pass, in the order of its fields.
type Verdict struct {
	Warning string
	Reply   *wire.Envelope // tells the sender that its store has gone back in time

	// Distrust, if set, calls for discarding this node's store. If a name may have had two
	// holders, Evict calls for evicting every session of that view too.
	Distrust *view.View
	Evict    bool

	Follow  *view.View // of another history, for which the node gives up its own
	Refusal string     // for the sender of a ping, or about that of a pong
}

// A Screen stands before all of a node's protocols.
type Screen struct {
	cfg        Config
	witness    witness
	served     bool      // this process has had a session with its store
	quietUntil peer.Time // about other histories
}

// New returns a screen that has seen nothing.
func New(cfg Config) *Screen { return &Screen{cfg: cfg} }

// SetServed tells whether this process has had a session with its present store.
func (s *Screen) SetServed(served bool) { s.served = served }

// Watch forgets how far all stores but these have come.
func (s *Screen) Watch(voters peer.Voters) { s.witness.Keep(voters) }

// Check returns nil if the envelope passes.
func (s *Screen) Check(e *wire.Envelope) *Verdict {
	f, from := s.cfg.Facts(), e.From
	related := e.Cluster == f.View.Cluster && e.Cluster != 0
	ours, theirs := position{Number: f.View.Number, Floor: f.View.Floor}, position{Number: e.View, Floor: e.Floor}
	switch twin, live := f.Peers.With(from.Store); {
	case related && e.Behind != 0 && e.Behind == f.Store:
		return s.onBehind(f, e)
	case !related && e.Cluster != 0 && f.View.Cluster != 0:
		return s.onForeign(f, e)
	case related && (forked(ours, theirs) || s.unrelatedNews(f, e)):
		return s.onFork(f, e, prevails(theirs, ours))
	case s.witness.Behind(from, e.CommitsAtStart):
		v := &Verdict{Refusal: "its disk has gone back in time: " + restored}
		if e.Ping != nil || e.Pong != nil {
			v.Reply = &wire.Envelope{Behind: from.Store}
		}
		return v
	case live && twin.Incarnation != from.Incarnation:
		const inUse = "the ID %q is in use by another live process, with a copy of the same data directory"
		return &Verdict{Refusal: fmt.Sprintf(inUse, twin.ID)}
	case f.Voters.Has(from.Store):
		s.witness.Saw(from, e.Commits)
	}
	return nil
}

// onBehind takes word that this member's store has gone back in time. If a view comes with
// it, the history that was built on that store has lost too.
func (s *Screen) onBehind(f membership.Facts, e *wire.Envelope) *Verdict {
	switch {
	case bringsView(e):
		return s.follow(e.News, WentBack)
	case f.Voters.Has(f.Store):
		return &Verdict{Warning: WentBack, Distrust: f.View, Evict: s.served}
	}
	return &Verdict{}
}

// onForeign notes where another cluster answers. Clusters never merge, but a node that has
// no vote follows one that has taken the place of its own.
func (s *Screen) onForeign(f membership.Facts, e *wire.Envelope) *Verdict {
	v := &Verdict{}
	if e.Pong != nil && e.From.Store != 0 && !f.Voters.Has(e.From.Store) {
		profile := s.cfg.Peers.Heard(e.From, e.Pong.Node, f.Now+lease.Silence(f.TTL), true)
		profile.Cluster, profile.Bootstrap = e.Cluster, nil
		s.cfg.Peers.Answered(e.Pong.Addr, e.From.Incarnation)
		if !s.cfg.Enrolled() && mayFollow(f, e) && f.Superseded(s.served) {
			v = s.follow(e.News, ClusterGone)
		}
	}
	v.Refusal = "it belongs to another cluster"
	return v
}

// onFork decides between two histories of one cluster, of which the sender's may be the newer.
func (s *Screen) onFork(f membership.Facts, e *wire.Envelope, newer bool) *Verdict {
	v := &Verdict{Refusal: "its history of the cluster differs from this node's: " + restored}
	switch {
	case !mayFollow(f, e):
	case f.Outgrew(e.News):
		if f.Store != 0 {
			v.Reply = &wire.Envelope{Behind: e.From.Store, News: f.View}
		}
	case newer:
		return s.follow(e.News, HistoryDropped)
	}
	if e.Ping != nil && f.Voters.Has(f.Store) && f.Now >= s.quietUntil { // the other end's log may be out of sight
		s.quietUntil = f.Now + time.Minute
		v.Warning = HistoryDiffers
	}
	return v
}

// follow gives way to another history. A store that had a vote in this one may have forgotten some.
func (s *Screen) follow(theirs *view.View, warning string) *Verdict {
	v := &Verdict{Warning: warning, Follow: theirs}
	if s.cfg.Enrolled() {
		v.Distrust, v.Evict = theirs, s.served
	}
	return v
}

// unrelatedNews reports whether a member's newer view can't have come from this node's.
func (s *Screen) unrelatedNews(f membership.Facts, e *wire.Envelope) bool {
	return e.News != nil && e.News.Number > f.View.Number && mayFollow(f, e) && !e.News.MayFollow(f.View, s.cfg.Seats)
}

// mayFollow reports whether the envelope brings a member's view, for which this node
// could give up its own.
func mayFollow(f membership.Facts, e *wire.Envelope) bool {
	return bringsView(e) && (f.Voters.Has(e.From.Store) || e.Pong != nil && f.Expects(e.Pong.Node, e.Pong.Addr))
}

// bringsView reports whether the envelope comes from a member, with the view that it says it has.
func bringsView(e *wire.Envelope) bool {
	v := e.News
	return v != nil && e.From.Store != 0 && v.Cluster == e.Cluster && v.Number == e.View && v.Floor == e.Floor &&
		v.Valid()
}
