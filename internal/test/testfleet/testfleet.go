// Package testfleet runs replicas in the test's process, in real time, on a registry that is a real server.
// Each holds a lock of its own throughout, so that none can lose its lease unnoticed.
package testfleet

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/test/testproc"
	"github.com/peerlock/peerlock/registry"
)

// Many fleets run at once, on a machine that may be busy. So their times leave room, and they ask little of it.
const (
	// Lease is the replicas' registry lease. It is below the default, so that an outage can outlast it soon.
	Lease = 10 * time.Second
	// Outage is longer than the lease, and well within the grace.
	Outage = Lease + time.Second

	ttl  = 10 * time.Second
	poll = 250 * time.Millisecond // between a test's looks at a server or a node
)

// A Fleet is the replicas that a test expects to be one cluster. They are closed when it ends.
type Fleet struct {
	// Replicas are those that have joined and not left, oldest first.
	Replicas []*Replica

	t       *testing.T
	options []peerlock.Option
	token   int64 // the last of the name that Work takes
}

// A Replica is a node with the lock that it keeps.
type Replica struct {
	*peerlock.Node
	Held *peerlock.Lock // nil until it has joined
}

// HeldName returns the name of the lock that it keeps.
func (r *Replica) HeldName() string { return "held/" + r.Status().ID }

// New returns an empty fleet, whose replicas will have these options and listen on loopback.
func New(t *testing.T, options ...peerlock.Option) *Fleet { return &Fleet{t: t, options: options} }

// Context bounds a wait that should end.
func Context(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testproc.Patience)
	t.Cleanup(cancel)
	return ctx
}

// Start starts a replica, and does not wait for it.
func (f *Fleet) Start(r registry.Registry, options ...peerlock.Option) *Replica {
	f.t.Helper()
	node, err := peerlock.New(slices.Concat([]peerlock.Option{
		peerlock.WithRegistry(r), peerlock.WithListen("127.0.0.1:0"),
		peerlock.WithTTL(ttl), peerlock.WithRegistryLease(Lease),
		peerlock.WithLogger(slog.New(slog.NewTextHandler(f.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))),
	}, f.options, options)...)
	f.must(err)
	replica := &Replica{Node: node}
	f.t.Cleanup(func() { replica.Close() })
	return replica
}

// Admit waits until a replica that has started is ready and holds its lock.
func (f *Fleet) Admit(r *Replica) *Replica {
	f.t.Helper()
	ctx := Context(f.t)
	err := r.Ready(ctx)
	if err == nil {
		r.Held, err = r.Lock(ctx, r.HeldName())
	}
	f.must(err)
	f.Replicas = append(f.Replicas, r)
	return r
}

// Join starts and admits a replica.
func (f *Fleet) Join(r registry.Registry, options ...peerlock.Option) *Replica {
	f.t.Helper()
	return f.Admit(f.Start(r, options...))
}

// Leave closes a replica, which must still have its lock.
func (f *Fleet) Leave(r *Replica) {
	f.t.Helper()
	f.must(errors.Join(r.Held.Unlock(), r.Close()))
	f.Replicas = slices.DeleteFunc(slices.Clone(f.Replicas), func(other *Replica) bool { return other == r })
}

// Work has the replicas take one name in turn, each at least once and for that long in all. Its tokens must
// rise, and no replica may have lost its own lock. The situation is for the message.
func (f *Fleet) Work(situation string, length time.Duration) {
	f.t.Helper()
	ctx := Context(f.t)
	for end := time.Now().Add(length); ; time.Sleep(2 * poll) {
		for _, r := range f.Replicas {
			err := r.Do(ctx, "work", func(_ context.Context, token int64) error {
				if token <= f.token {
					f.t.Errorf("%s: the token %d follows %d", situation, token, f.token)
				}
				f.token = token
				return nil
			})
			if err := errors.Join(err, r.Held.Err()); err != nil {
				f.t.Fatalf("%s: %s: %v", situation, r.Status().ID, err)
			}
		}
		if time.Now().After(end) {
			return
		}
	}
}

// A record is the part of the cluster's that shows who renews it.
type record struct {
	Serial  uint64
	Members []member
}

type member struct{ Renewed uint64 }

// AwaitRenewals waits until each member has renewed the record twice, as seen through r, and then calls Work.
// The first of those may have been under way already.
func (f *Fleet) AwaitRenewals(situation string, r registry.Registry) {
	f.t.Helper()
	ctx := Context(f.t)
	await := func(done func(record) bool) (got record) {
		testproc.Eventually(f.t, "renewals: "+situation, func() bool {
			time.Sleep(poll)
			value, _, err := r.Get(ctx, "slot-0")
			got = record{}
			return err == nil && json.Unmarshal(value, &got) == nil && done(got)
		})
		return got
	}
	last := await(func(record) bool { return true })
	for range 2 {
		last = await(func(got record) bool {
			behind := func(m member) bool { return m.Renewed <= last.Serial }
			return len(got.Members) == min(len(f.Replicas), 3) && !slices.ContainsFunc(got.Members, behind)
		})
	}
	f.Work(situation, 0)
}

// AwaitProblem waits until a replica says that it is not ready, in words that include text.
func (f *Fleet) AwaitProblem(r *Replica, text string) (problem string) {
	f.t.Helper()
	testproc.Eventually(f.t, "a replica to say "+text, func() bool {
		time.Sleep(poll)
		s := r.Status()
		if s.Ready {
			f.t.Fatalf("%s is ready, and should say %q", s.ID, text)
		}
		problem = s.Problem
		return strings.Contains(problem, text)
	})
	return problem
}

func (f *Fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}
