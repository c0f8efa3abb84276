// Package service wires the parts that lock and lead under a session. It hands them each
// view and their messages, and ends them together. It has no say in views or leases.
package service

import (
	"fmt"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/courier"
	"github.com/peerlock/peerlock/internal/cluster/detector"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/cluster/wire/generic"
	"github.com/peerlock/peerlock/internal/service/deadlock"
	"github.com/peerlock/peerlock/internal/service/handover"
	"github.com/peerlock/peerlock/internal/service/holdup"
	"github.com/peerlock/peerlock/internal/service/leader"
	"github.com/peerlock/peerlock/internal/service/ledger"
	"github.com/peerlock/peerlock/internal/service/locks"
	"github.com/peerlock/peerlock/internal/service/roles"
	"github.com/peerlock/peerlock/internal/service/survey"
)

// Config is a Service's inputs and effects.
type Config struct {
	Node       *membership.Config
	Preemption bool // an election may take the lead from this node while its work is running

	Peers   *detector.Detector[membership.Report]
	Clock   *view.Clock
	Ledger  *ledger.Ledger
	Courier *courier.Courier

	View    func() *view.View
	Session func() alg.Session
	// Problem says what keeps the node from taking locks, or returns "".
	Problem func() string
	// Stalled reports whether votes are waiting for the store.
	Stalled       func() bool
	LeaderChanged func(leader.Leader)
}

// A Service is one node's part in locking and leading. Users' calls go to its exported
// parts, except that those which may wait begin at [Service.Lock] or [Service.WatchWait].
type Service struct {
	Locks    *locks.Table
	Handover *handover.Handover
	Surveys  *survey.Surveys
	Office   *leader.Office
	Roles    *roles.Roles

	cfg       Config
	now       peer.Time
	deadlocks *deadlock.Detector
	outlook   outlook
}

// New returns a service that has no session yet.
func New(cfg Config) *Service {
	s, node, post := &Service{cfg: cfg}, cfg.Node, cfg.Courier.Post
	now := func() peer.Time { return s.now }
	s.Locks = locks.New(locks.Config{
		ID: node.ID, Member: node.Store != 0, TTL: node.TTL,
		Clock: cfg.Clock, Session: cfg.Session, Problem: cfg.Problem, Send: post,
	})
	s.Handover = handover.New(handover.Config{Requester: s.Locks, Ledger: cfg.Ledger, Send: post})
	s.Surveys = survey.New(survey.Config{Calls: s.Locks, Reaches: cfg.Peers.Reaches, Now: now, Send: post})
	s.Office = leader.New(leader.Config{Preemptible: cfg.Preemption, Send: post, Changed: cfg.LeaderChanged})
	s.Roles = roles.New(roles.Config{
		ID: node.ID, Incarnation: node.Incarnation,
		Send: func(to alg.Session, m *roles.Message) { cfg.Courier.PostDirectory(to, &generic.Directory{Roles: m}) },
	})
	s.deadlocks = deadlock.New(deadlock.Config{
		ID: node.ID, Now: now, Clock: cfg.Clock.Now,
		Send: func(to alg.Session, m *deadlock.Message) { cfg.Courier.PostDirectory(to, &generic.Directory{Waits: m}) },
	})
	s.outlook.tracker = holdup.New(cfg.Peers.Reachable)
	return s
}

// Advance tells the time.
func (s *Service) Advance(now peer.Time) {
	s.now = now
	s.Handover.Advance(now)
	s.Locks.Advance(now)
}

// Install follows a view, and the node's session in it, which may be 0.
func (s *Service) Install(v *view.View, self alg.Session, backend *alg.Backend, method *alg.ElectionMethod) {
	canLock := s.cfg.Node.Store != 0 || backend.Clients
	if canLock {
		s.Locks.Bar(nil) // the cluster may have been founded again, with another algorithm
	} else {
		s.Locks.Bar(fmt.Errorf("peerlock: a client can't lock under %s, in which only members take part; run this node as a member, or found the cluster with lin or centralized", backend.Name))
	}
	if self == 0 {
		return
	}
	if canLock {
		s.Handover.Install(v, self, backend)
	}
	s.Office.Install(v, self, method)
	s.Surveys.Install(v, self)
	s.Roles.Install(v, self)
	s.deadlocks.Install(v, self)
}

// End follows the end of the session.
func (s *Service) End() {
	s.Office.End() // first, so that its work does not hear only after a million holders
	s.Handover.End()
	s.Surveys.End()
	s.Locks.Lose()
	s.Roles.End()
	s.deadlocks.End()
}

// Close ends every call, lock and term. A lock still keeps others out until it is unlocked.
func (s *Service) Close(reason error) {
	s.Office.Close()
	s.Locks.Close(reason)
	s.Roles.Close()
	s.deadlocks.Close()
}

// Abort is Close with no more calls to the algorithm. It goes on past a part that panics.
func (s *Service) Abort(reason error) {
	s.deadlocks.Close()
	defer s.Roles.Close()
	defer s.Office.Close()
	s.Locks.Abort(reason)
}

// Deliver handles a message from a session of the view.
func (s *Service) Deliver(from alg.Session, m *wire.Message) {
	switch kind, body := m.Kind, m.Body(); {
	case len(m.Name) > locks.MaxKey:
	case kind.ForMutex():
		s.Handover.Receive(from, m.View, body)
	case kind.ForElection():
		s.Office.Receive(from, m.View, body)
	case kind == alg.Probe:
		s.Locks.Probe(from, body.Request)
	case kind == alg.Busy:
		s.Locks.Busy(body)
	case kind != alg.Directory:
		s.Surveys.Receive(from, body)
	case m.Directory == nil:
	case m.Directory.Roles != nil:
		s.Roles.Receive(from, m.Directory.Roles)
	case m.Directory.Waits != nil:
		s.deadlocks.Receive(from, m.Directory.Waits)
	}
}

// Work acts on whatever has changed, and does up to budget pieces of long work. It returns
// what is left of the budget.
func (s *Service) Work(budget int) int {
	budget = s.Surveys.Work(s.Locks.Work(s.Handover.Work(budget)))
	budget = s.deadlocks.Work(s.Roles.Work(budget))
	s.Office.Review()
	return budget
}

// Behind reports whether long work is left.
func (s *Service) Behind() bool {
	return s.Handover.Behind() || s.Locks.Behind() || s.Surveys.Behind() || s.Roles.Behind() || s.deadlocks.Behind()
}

// Tick does what no event announces. The next comes a period later.
func (s *Service) Tick(period time.Duration) {
	s.Locks.Tick()
	s.Roles.Tick(s.now)
	s.deadlocks.Tick()
	s.reviewHoldups(period)
}
