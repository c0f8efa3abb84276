package service

import "github.com/peerlock/peerlock/internal/base/compact"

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

// Unlock releases a call's lock, or withdraws the call.
func (s *Service) Unlock(c *Call) { s.locks.Unlock(c) }

// Inquire asks who is in a waiting call's way, for [Service.Blocker] to tell.
func (s *Service) Inquire(c *Call) { s.locks.FindBlocker(c) }

// Blocker describes the name that a call waits for, and its holder if that is known.
func (s *Service) Blocker(c *Call) Holder { return s.locks.Blocker(c) }

// ListOwn returns a task that visits this node's holders of a name, or its waiters. An empty
// name stands for all.
func (s *Service) ListOwn(name string, waiters bool, visit func(Holder)) compact.Task {
	return s.locks.List(name, waiters, visit)
}

// Sample returns up to limit of this node's holders.
func (s *Service) Sample(limit int) []Holder { return s.locks.Sample(limit) }

// RevokeOwn returns a task that ends this node's holds of a name under one token. It needs no survey.
func (s *Service) RevokeOwn(name string, token int64) compact.Task {
	return s.locks.Revoke(name, token, func([]Holder) {})
}

// Survey asks the cluster's sessions what they hold or await. Cancelling it returns the answers so far, and
// the IDs of the nodes that it is known to wait for.
func (s *Service) Survey(q Query, done func([]Holder)) (cancel func() ([]Holder, []string)) {
	return s.surveys.Start(q, done)
}

// AssumeRole tells a role's watchers that this node, which holds the role's lock, leads it.
func (s *Service) AssumeRole(name string, term int64, addr, label string) {
	s.roles.Assume(name, term, addr, label)
}

// ResignRole tells them that the term is over.
func (s *Service) ResignRole(name string, term int64) { s.roles.Resign(name, term) }

// WatchRole calls changed with each of a role's terms and its end, until UnwatchRole.
func (s *Service) WatchRole(name string, changed func(Leader)) error {
	return s.roles.Watch(name, changed)
}

// UnwatchRole ends a watch.
func (s *Service) UnwatchRole(name string) { s.roles.Unwatch(s.now, name) }

// Campaign returns the steps of this node's calls of Lead.
func (s *Service) Campaign() *Campaign { return s.campaign }
