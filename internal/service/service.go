// Package service is all that runs under a session: locks, leaders, roles, jobs and shards. It has
// no say in views or leases, which are the cluster's.
//
// It is the only door to the parts below it, each of which has one protocol and keeps its own
// state. It hands them each view and their messages, and ends them together. Users' calls are
// in calls.go, jobs.go and shards.go, the cluster's in upcalls.go, and the names that callers need
// in names.go.
package service

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster"
	"github.com/peerlock/peerlock/internal/service/census"
	"github.com/peerlock/peerlock/internal/service/deadlock"
	"github.com/peerlock/peerlock/internal/service/handover"
	"github.com/peerlock/peerlock/internal/service/holdup"
	"github.com/peerlock/peerlock/internal/service/leader"
	"github.com/peerlock/peerlock/internal/service/ledger"
	"github.com/peerlock/peerlock/internal/service/locks"
	"github.com/peerlock/peerlock/internal/service/message"
	"github.com/peerlock/peerlock/internal/service/roles"
	"github.com/peerlock/peerlock/internal/service/shards"
	"github.com/peerlock/peerlock/internal/service/survey"
	"github.com/peerlock/peerlock/store"
)

// Config describes a node to its service.
type Config struct {
	// Preemption lets an election take the lead from this node while its work is running.
	Preemption bool

	// Trace, if set, sees every message that is posted.
	Trace func(to alg.Session, m message.Message)
}

// A Service is one node's part in locking and leading.
type Service struct {
	base  cluster.Base
	trace func(to alg.Session, m message.Message)
	now   peer.Time

	locks     *locks.Table
	handover  *handover.Handover
	ledger    *ledger.Ledger
	censuses  *census.Bureau
	surveys   *survey.Surveys
	deadlocks *deadlock.Detector
	outlook   outlook

	office   *leader.Office
	campaign *leader.Campaign
	roles    *roles.Roles
	shards   *shards.Shards
	jobs     jobs
}

// New returns a service that has no session yet, with the votes that are among a member's records.
func New(cfg Config, base cluster.Base, leaderChanged func(Leader), records []store.Record) (*Service, error) {
	votes, err := ledger.Load(base.Journal, records)
	if err != nil {
		return nil, err
	}
	s, node := &Service{base: base, trace: cfg.Trace, ledger: votes, jobs: newJobs(base)}, base.Node
	now := func() peer.Time { return s.now }
	s.locks = locks.New(locks.Config{
		ID: node.ID, Member: node.Store != 0, TTL: node.TTL,
		Clock: base.Clock, Session: base.Session, Problem: s.problem, Send: s.sendControl,
		Census: s.startCensus, Lightened: func(key string) { s.censuses.Review(key) },
	})
	s.handover = handover.New(handover.Config{
		Requester: s.locks, Ledger: votes, Send: s.sendAlgorithm, SendControl: s.sendControl, Doubt: node.FoundingWait,
	})
	s.censuses = s.newBureau()
	s.surveys = survey.New(survey.Config{
		Calls: s.locks, Census: s.startCensus, Reaches: base.Reaches, Now: now, Send: s.sendControl,
	})
	s.office = leader.New(leader.Config{Preemptible: cfg.Preemption, Send: s.sendAlgorithm, Changed: leaderChanged})
	s.campaign = leader.NewCampaign(s.office)
	s.roles = roles.New(roles.Config{
		ID: node.ID, Incarnation: node.Incarnation,
		Send: func(to alg.Session, m *roles.Message) { s.send(to, message.Message{Roles: m}) },
	})
	s.shards = s.newShards()
	s.deadlocks = deadlock.New(deadlock.Config{
		ID: node.ID, Now: now, Clock: base.Clock.Now,
		Send: func(to alg.Session, m *deadlock.Message) { s.send(to, message.Message{Waits: m}) },
	})
	s.outlook.tracker = holdup.New(base.Reachable)
	return s, nil
}

// NeverLead keeps this node from leading. It still takes part in elections.
func (s *Service) NeverLead() { s.office.Close() }

// Advance tells the time.
func (s *Service) Advance(now peer.Time) {
	s.now = now
	s.ledger.Advance(now)
	s.handover.Advance(now)
	s.locks.Advance(now)
}

// Work acts on whatever has changed, and does up to budget pieces of long work. It returns
// what is left of the budget.
func (s *Service) Work(budget int) int {
	// A deadlock must be broken in time, so its search gets one piece even if the other parts take all.
	reserved := min(budget, 1)
	budget = s.handover.Work(budget)
	budget = s.locks.Work(budget)
	if s.shards.Behind() {
		budget = s.locks.Work(s.shards.Work(budget))
	}
	budget = s.censuses.Work(budget)
	budget = s.surveys.Work(budget)
	budget = s.roles.Work(budget)
	budget = min(budget, s.deadlocks.Work(max(budget, reserved)))
	s.office.Review()
	return budget
}

// Behind reports whether long work is left.
func (s *Service) Behind() bool {
	return s.handover.Behind() || s.locks.Behind() || s.censuses.Behind() || s.surveys.Behind() ||
		s.roles.Behind() || s.shards.Behind() || s.deadlocks.Behind()
}

// Due returns when Work must next be called.
func (s *Service) Due() peer.Time { return min(s.locks.Due(), s.handover.Due()) }

// Stored reports that more of the journal is on disk.
func (s *Service) Stored() { s.handover.Stored() }

// Counts returns how many calls hold and wait, and how many votes are on record.
func (s *Service) Counts() (held, waiting, votes int) {
	held, waiting = s.locks.Counts()
	return held, waiting, s.ledger.Len()
}

// Remembered returns how many entries the node keeps in memory for names, roles and waits. It is 0
// soon after the last is used, except that a watch of a shard's owner lingers.
func (s *Service) Remembered() int {
	return s.locks.Remembered() + s.handover.Remembered() + s.censuses.Remembered() +
		s.roles.Remembered() + s.shards.Remembered() + s.deadlocks.Remembered()
}

// Recalling reports whether this member has restarted, and is still learning which votes it gave.
func (s *Service) Recalling() bool { return s.handover.Recalling() }

// Drain fails the calls for locks that no holder waits for, and tells the shards to stop. Every hold stays,
// but is wanted.
func (s *Service) Drain(reason error) {
	s.shards.Leave(reason)
	s.locks.Drain(reason)
	s.locks.WantAll()
}

// Close ends every call, lock and term. A lock still keeps others out until it is unlocked.
func (s *Service) Close(reason error) {
	s.office.Close()
	s.locks.Close(reason)
	s.roles.Close()
	s.shards.Close(reason)
	s.deadlocks.Close()
}

// Abort is Close with no more calls to the algorithm. It goes on past a part that panics.
func (s *Service) Abort(reason error) {
	s.deadlocks.Close()
	defer s.shards.Close(reason)
	defer s.roles.Close()
	defer s.office.Close()
	s.locks.Abort(reason)
}

// Idle reports whether every lock is unlocked, and the leader's work has returned.
func (s *Service) Idle() bool {
	held, _ := s.locks.Counts()
	return held == 0 && !s.office.Working()
}

// Retire prepares a coordinator to leave, and reports whether it may. Call it in each step until then.
func (s *Service) Retire() (done bool) { return s.handover.Retire() }
