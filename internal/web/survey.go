package web

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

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

// answers is what the cluster has told this node, each part with why some of it may be missing.
type answers struct {
	holders []peerlock.Holder
	waiters []peerlock.Waiter
	clients []peerlock.Client
	err     error

	records   []peerlock.Job
	scheduled []peerlock.ScheduledJob // on this node
	jobsErr   error

	groups    []peerlock.ShardGroup
	groupsErr error
}

// ask puts all the questions at once.
func ask(ctx context.Context, node *peerlock.Node) (a answers) {
	var (
		asking                             sync.WaitGroup
		holdersErr, waitersErr, clientsErr error
	)
	asking.Go(func() { a.holders, holdersErr = node.Holders(ctx, "") })
	asking.Go(func() { a.waiters, waitersErr = node.Waiters(ctx, "") })
	asking.Go(func() { a.clients, clientsErr = node.Clients(ctx) })
	asking.Go(func() { a.records, a.jobsErr = node.Jobs(ctx) })
	asking.Go(func() { a.groups, a.groupsErr = node.ShardGroups(ctx) })
	asking.Go(func() { _, _ = node.Leader(ctx) }) // so that the status does not catch an election in passing
	asking.Wait()
	a.err, a.scheduled = errors.Join(holdersErr, waitersErr, clientsErr), node.Status().Jobs
	return a
}

// A survey is the answers of one time, in the order of the page. It is immutable.
type survey struct {
	at     time.Time
	err    error           // why some calls may be missing
	silent errs.Unanswered // the nodes that it waited for in vain, if those are known

	clients []peerlock.Client
	jobs    []job
	groups  []peerlock.ShardGroup

	jobsErr, groupsErr error

	locks, roles  []*entry // the longest wait first, and then the oldest hold
	shards        []*entry // likewise
	held, waiting int      // calls for the locks
	waits         column   // how long those have waited so far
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
	a := ask(ctx, s.node)
	r.result = newSurvey(a)

	forget := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.current = nil
	}
	if calls := len(a.holders) + len(a.waiters); calls < reuseFrom {
		forget()
	} else {
		time.AfterFunc(min(time.Duration(calls)*reusePerCall, time.Minute), forget)
	}
}

func newSurvey(a answers) *survey {
	s := &survey{at: time.Now(), err: a.err, clients: a.clients, groups: a.groups, groupsErr: a.groupsErr}
	s.jobs, s.jobsErr = mergeJobs(a.records, a.scheduled), a.jobsErr
	errors.As(a.err, &s.silent)
	type key struct{ kind, name string }
	entries := make(map[key]*entry, len(a.holders))
	find := func(kind, name string) *entry {
		e := entries[key{kind, name}]
		if e == nil {
			e = &entry{kind: kind, name: name}
			entries[key{kind, name}] = e
			switch kind {
			case "role":
				s.roles = append(s.roles, e)
			case "shard":
				s.shards = append(s.shards, e)
			default:
				s.locks = append(s.locks, e)
			}
		}
		return e
	}
	for _, h := range a.holders {
		e := find(h.Kind, h.Name)
		e.holders = append(e.holders, h)
	}
	for _, w := range a.waiters {
		e := find(w.Kind, w.Name)
		e.waiters = append(e.waiters, w)
	}
	for _, j := range a.scheduled {
		if e := entries[key{"", j.Name}]; e != nil {
			e.kind = "job"
		}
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
	slices.SortFunc(s.shards, byUrgency)
	// Candidates wait for as long as all is well, so only a role with no leader is urgent.
	slices.SortFunc(s.roles, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(len(a.holders), len(b.holders)), cmp.Compare(a.name, b.name))
	})
	return s
}

// mostStuck returns the lock with the longest wait, or nil if there is no lock.
func (s *survey) mostStuck() *entry {
	if len(s.locks) == 0 {
		return nil
	}
	return slices.MaxFunc(s.locks, func(a, b *entry) int { return cmp.Compare(a.stuckFor(s.at), b.stuckFor(s.at)) })
}
