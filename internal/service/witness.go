package service

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/service/census"
	"github.com/peerlock/peerlock/internal/service/locks"
)

// newBureau makes this node a witness: as a coordinator if the algorithm has those, or else for itself.
func (s *Service) newBureau() *census.Bureau {
	return census.New(census.Config{
		Witnesses: s.handover.Witnesses,
		Shares: func(key string) ([]alg.Share, bool) {
			if s.handover.Coordinated() {
				return s.handover.Shares(key)
			}
			return s.locks.Shares(key), true
		},
		Weigh: func(r alg.Request) uint16 { return uint16(s.locks.Weigh(r)) },
		Send:  s.sendControl,
	})
}

func (s *Service) startCensus(key string, changed func()) locks.Census {
	return s.censuses.Start(key, changed)
}
