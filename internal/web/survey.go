package web

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/base/errs"
)

const (
	// patience bounds the wait for silent nodes. The page is most needed when there are some.
	patience = 2 * time.Second

	// A survey that finds reuseFrom calls serves again for reusePerCall for each: 10 s for
	// 100,000. So a small cluster is seen live, and reloading can't burden a large one.
	reuseFrom    = 10_000
	reusePerCall = 100 * time.Microsecond
)

// A survey is who held and awaited what at one time. It is immutable.
type survey struct {
	at     time.Time
	err    error           // why some calls may be missing
	silent errs.Unanswered // the nodes that it waited for in vain, if those are known

	clients []peerlock.Client

	locks, roles  []*entry // the longest wait first, and then the oldest hold
	held, waiting int      // calls for the locks
	waits         column   // how long those have waited so far
}

// An entry is the calls for one name, each list with its oldest first.
type entry struct {
	kind    string
	name    string
	holders []peerlock.Holder
	waiters []peerlock.Waiter
}

// A surveyor runs one survey at a time, however many readers there are.
type surveyor struct {
	node *peerlock.Node

	mu      sync.Mutex
	current *round // nil if none is under way or fresh
}

// A round is one survey, with a result once done is closed.
type round struct {
	done   chan struct{}
	result *survey
}

func (s *surveyor) get() *survey {
	s.mu.Lock()
	if s.current == nil {
		s.current = &round{done: make(chan struct{})}
		go s.run(s.current)
	}
	r := s.current
	s.mu.Unlock()
	<-r.done
	return r.result
}

func (s *surveyor) run(r *round) {
	defer close(r.done)
	// No reader's context may end it, since others share the result.
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var (
		g       errgroup.Group
		holders []peerlock.Holder
		waiters []peerlock.Waiter
	)
	g.Go(func() (err error) { holders, err = s.node.Holders(ctx, ""); return err })
	g.Go(func() (err error) { waiters, err = s.node.Waiters(ctx, ""); return err })
	clients, clientsErr := s.node.Clients(ctx)
	err := cmp.Or(g.Wait(), clientsErr)
	r.result = newSurvey(holders, waiters, err)
	r.result.clients = clients

	forget := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.current = nil
	}
	if calls := len(holders) + len(waiters); calls < reuseFrom {
		forget()
	} else {
		time.AfterFunc(min(time.Duration(calls)*reusePerCall, time.Minute), forget)
	}
}

func newSurvey(holders []peerlock.Holder, waiters []peerlock.Waiter, err error) *survey {
	s := &survey{at: time.Now(), err: err}
	errors.As(err, &s.silent)
	type key struct{ kind, name string }
	entries := make(map[key]*entry, len(holders))
	find := func(kind, name string) *entry {
		e := entries[key{kind, name}]
		if e == nil {
			e = &entry{kind: kind, name: name}
			entries[key{kind, name}] = e
			if kind == "role" {
				s.roles = append(s.roles, e)
			} else {
				s.locks = append(s.locks, e)
			}
		}
		return e
	}
	for _, h := range holders {
		e := find(h.Kind, h.Name)
		e.holders = append(e.holders, h)
	}
	for _, w := range waiters {
		e := find(w.Kind, w.Name)
		e.waiters = append(e.waiters, w)
	}
	for _, e := range entries {
		e.dropFormerHolders()
		slices.SortStableFunc(e.holders, func(a, b peerlock.Holder) int { return a.Since.Compare(b.Since) })
		slices.SortStableFunc(e.waiters, func(a, b peerlock.Waiter) int { return a.Since.Compare(b.Since) })
	}
	for _, e := range s.locks {
		s.held, s.waiting = s.held+len(e.holders), s.waiting+len(e.waiters)
		for _, w := range e.waiters {
			s.waits.add(s.at.Sub(w.Since))
		}
	}
	slices.SortFunc(s.locks, byUrgency)
	// Candidates wait for as long as all is well, so only a role with no leader is urgent.
	slices.SortFunc(s.roles, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(len(a.holders), len(b.holders)), cmp.Compare(a.name, b.name))
	})
	return s
}

// dropFormerHolders removes those that can't have lasted beside a later one. Nodes answer at different
// moments, so a busy name's holders in turn may all be listed. Tokens give their order.
func (e *entry) dropFormerHolders() {
	if e.kind == "semaphore" {
		return
	}
	var latest, latestExclusive int64
	for _, h := range e.holders {
		latest = max(latest, h.Token)
		if !h.Shared {
			latestExclusive = max(latestExclusive, h.Token)
		}
	}
	e.holders = slices.DeleteFunc(e.holders, func(h peerlock.Holder) bool {
		return h.Token < latestExclusive || !h.Shared && h.Token < latest
	})
}

// stuckFor returns how long its first waiter has waited, or 0 if that wait is no sign of trouble.
// Candidates wait for as long as a role's leader does well.
func (e *entry) stuckFor(now time.Time) time.Duration {
	if len(e.waiters) == 0 || e.kind == "role" {
		return 0
	}
	return now.Sub(e.waiters[0].Since)
}

// mostStuck returns the lock with the longest wait, or nil if there is no lock.
func (s *survey) mostStuck() *entry {
	if len(s.locks) == 0 {
		return nil
	}
	return slices.MaxFunc(s.locks, func(a, b *entry) int { return cmp.Compare(a.stuckFor(s.at), b.stuckFor(s.at)) })
}

func byUrgency(a, b *entry) int {
	switch awaited := len(a.waiters) > 0; {
	case awaited != (len(b.waiters) > 0):
		return cmp.Compare(len(b.waiters), len(a.waiters))
	case awaited:
		return cmp.Or(a.waiters[0].Since.Compare(b.waiters[0].Since), cmp.Compare(a.name, b.name))
	}
	return cmp.Or(a.holders[0].Since.Compare(b.holders[0].Since), cmp.Compare(a.name, b.name))
}

// matching returns the entries in whose name, labels or nodes' IDs text occurs. One with that very
// name comes first, or a limit might cut it.
func matching(entries []*entry, text string) (found []*entry) {
	if text == "" {
		return entries
	}
	lower := strings.ToLower(text)
	// The text may be in any letter case, and of a string as it is or as the page shows it.
	has := func(s string) bool {
		return strings.Contains(s, text) || strings.Contains(strings.ToLower(legible(s)), lower)
	}
	holderHas := func(h peerlock.Holder) bool { return has(h.ID) || has(h.Label) }
	waiterHas := func(w peerlock.Waiter) bool { return has(w.ID) || has(w.Label) }
	for _, e := range entries {
		switch {
		case e.isNamed(text):
			found = slices.Insert(found, 0, e)
		case has(e.name), slices.ContainsFunc(e.holders, holderHas), slices.ContainsFunc(e.waiters, waiterHas):
			found = append(found, e)
		}
	}
	return found
}

func (e *entry) isNamed(text string) bool { return e.name == text || legible(e.name) == text }
