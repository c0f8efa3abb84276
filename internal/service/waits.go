package service

import (
	"github.com/peerlock/peerlock/internal/service/locks"
)

// Lock starts a call, which keeps the holds that it is made under from ending.
func (s *Service) Lock(c *Call, under ...Hold) {
	c.Nested = len(under) > 0 && c.Kind != Role // a leader would only be told to stop
	if c.Try || len(under) == 0 && c.Parts == nil {
		s.locks.Lock(c)
	} else if err := s.WatchWait(lockWaiter{s, c}, c.AppendStakes(nil, 0), under); err != nil {
		c.Caller.Failed(err)
	} else {
		s.locks.Lock(c)
	}
}

// OnWanted calls wanted once, as soon as another call waits for one that has been granted. It replaces
// any earlier function for that call, and must not call the Service.
func (s *Service) OnWanted(c *Call, wanted func()) { s.locks.OnWanted(c, wanted) }

// WantAll makes every hold wanted, now or later, for a node that is shutting down.
func (s *Service) WantAll() { s.locks.WantAll() }

// WatchWait looks for deadlocks through a wait that is about to begin, and will need all of
// wants. It returns an error if the holds that it is made under are one already.
func (s *Service) WatchWait(w Waiter, wants []Stake, under []Hold) error {
	err := s.deadlocks.Certain(wants, under)
	if err == nil {
		s.deadlocks.Watch(w, under)
	}
	return err
}

// A lockWaiter is a call as a [deadlock.Waiter].
type lockWaiter struct {
	service *Service
	*locks.Call
}

func (w lockWaiter) Fail(err error) { w.service.locks.Fail(w.Call, err) }

// BehindWriter blames no writer while the name may be held up for another reason.
func (w lockWaiter) BehindWriter() bool {
	holdup, _ := w.service.Holdup(locks.Key(w.Kind, w.Name))
	if holdup.Why != "" || w.service.problem() != "" {
		w.ForgetWriter() // it may give up meanwhile
		return false
	}
	return w.service.locks.BehindWriter(w.Call)
}
