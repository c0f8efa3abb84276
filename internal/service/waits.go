package service

import (
	"github.com/peerlock/peerlock/internal/service/locks"
)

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
