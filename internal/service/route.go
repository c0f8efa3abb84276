package service

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/cluster/link"
	"github.com/peerlock/peerlock/internal/service/control"
	"github.com/peerlock/peerlock/internal/service/locks"
	"github.com/peerlock/peerlock/internal/service/message"
)

func (s *Service) sendAlgorithm(to alg.Session, m alg.Message) {
	s.send(to, message.Message{Algorithm: m, View: s.base.View().Number})
}

func (s *Service) sendControl(to alg.Session, m control.Message) {
	s.send(to, message.Message{Control: &m})
}

func (s *Service) send(to alg.Session, m message.Message) {
	if s.trace != nil {
		s.trace(to, m)
	}
	s.base.Post(to, message.Encode(m), linkTag(&m, s.base.Session()))
}

// linkTag lets a link drop a request of self's together with its release, if neither has been
// sent, and nothing else about that request lies between them. Lin goes on without a dead
// coordinator, and would otherwise queue every lock for it.
func linkTag(m *message.Message, self alg.Session) (tag link.Tag) {
	stamp := m.Algorithm.Stamp
	if m.Control != nil {
		stamp = m.Control.Stamp
	}
	if stamp.Session == self {
		tag.Key = stamp.Time
	}
	switch {
	case m.Algorithm.Weight > 0:
		// A semaphore's claims take over from each other. With one dropped, a witness might see none.
	case m.Algorithm.Kind == alg.Ask, m.Control != nil && m.Control.Kind == control.Count:
		tag.Effect = link.Opens
	case m.Algorithm.Kind == alg.Release, m.Control != nil && m.Control.Kind == control.StopCounting:
		tag.Effect = link.Cancels
	}
	return tag
}

func (s *upcalls) Deliver(from alg.Session, data []byte) {
	switch m := message.Decode(data); {
	case m.Control != nil:
		s.deliverControl(from, *m.Control)
	case m.Roles != nil:
		s.roles.Receive(from, m.Roles)
	case m.Shards != nil:
		s.shards.Receive(from, m.Shards)
	case m.Waits != nil:
		s.deadlocks.Receive(from, m.Waits)
	case len(m.Algorithm.Name) > locks.MaxKey:
	case m.Algorithm.Kind.ForMutex():
		s.handover.Receive(from, m.View, m.Algorithm)
		if m.Algorithm.Kind == alg.Declared {
			s.censuses.ReviewAll()
		} else {
			s.censuses.Review(m.Algorithm.Name)
		}
	case m.Algorithm.Kind.ForElection():
		s.office.Receive(from, m.View, m.Algorithm)
	}
}

func (s *upcalls) deliverControl(from alg.Session, m control.Message) {
	switch {
	case len(m.Name) > locks.MaxKey:
	case m.Kind.ForHandover():
		s.handover.ReceiveControl(from, m)
		s.censuses.ReviewAll()
	case m.Kind.ForCensus():
		s.censuses.Receive(from, m)
	case m.Kind == control.Probe:
		s.locks.Probe(from, m.Request)
	case m.Kind == control.Busy:
		s.locks.Busy(m)
	default:
		s.surveys.Receive(from, m)
	}
}
