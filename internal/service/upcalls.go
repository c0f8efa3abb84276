package service

import (
	"fmt"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster"
)

// upcalls is the service as the cluster sees it. [cluster.Service] documents its methods.
type upcalls Service

// Upcalls returns the side of s that only the cluster may call.
func (s *Service) Upcalls() cluster.Service { return (*upcalls)(s) }

func (s *upcalls) Install(v *view.View, self alg.Session) {
	backend, method := catalog.Lookup(v.Settings)
	canLock := s.base.Node.Store != 0 || backend.Clients
	if canLock {
		s.locks.Bar(nil) // the cluster may have been founded again, with another algorithm
	} else {
		s.locks.Bar(fmt.Errorf("peerlock: a client can't lock under %s, in which only members take part; "+
			"run this node as a member, or found the cluster with lin or centralized", backend.Name))
	}
	s.locks.AllowKeeping(backend.SeesWaiters)
	if self != 0 {
		if canLock {
			s.handover.Install(v, self, backend)
		}
		s.office.Install(v, self, method)
		s.censuses.Install(v, self)
		s.surveys.Install(v, self)
		s.roles.Install(v, self)
		s.shards.Install(v, self)
		s.deadlocks.Install(v, self)
	}
	s.jobs.recorder.Install(v)
}

func (s *upcalls) EndSession() {
	s.office.End() // first, so that its work does not hear only after a million holders
	s.handover.End()
	s.censuses.End()
	s.surveys.End()
	s.locks.Lose()
	s.roles.End()
	s.shards.End()
	s.deadlocks.End()
	s.jobs.runner.End()
}

func (s *upcalls) Warning() time.Duration { return s.locks.Warning() }

func (s *upcalls) Candidacy() cluster.Candidacy {
	won, resigned := s.office.Requests()
	return cluster.Candidacy{Standing: s.campaign.Standing(), Label: s.office.Label(), Won: won, Resigned: resigned}
}

func (s *upcalls) Tick(period time.Duration) {
	s.censuses.ReviewAll() // for the changes that long work has made
	s.locks.Tick()
	s.surveys.Tick()
	s.roles.Tick(s.now)
	s.shards.Tick()
	s.deadlocks.Tick()
	(*Service)(s).reviewHoldups(period)
}

func (s *upcalls) DiscardRecords() { s.ledger.Reset() }
