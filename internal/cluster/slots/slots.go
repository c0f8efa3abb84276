// Package slots decides which of a cluster's three members a stateless replica runs.
// Each member is a slot: one record of a registry, with the member's store and its host.
//
// A host claims a slot by compare-and-swap and renews it by writing again. It counts its
// lease from when it sent a write, and stops early. Another replica takes the slot once it
// is released, or once that replica has seen one version stand for a whole lease.
//
// It guarantees that a slot has at most one member that may speak, and that this member
// starts with every commit that an earlier one was told is stored. To the protocol, a slot
// that moves is thus a member that restarts. It assumes that clock rates differ by less
// than 5%, and that nothing leaves a member after [Machine.Expiry].
//
// A registry that was emptied or restored shows a slot as free while its member runs. So
// a claim is on probation for a moment, in which the host puts its own record back. If the
// host is too slow for that, the slot is a member whose disk was lost or went back in time.
package slots

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/store"
)

const never peer.Time = math.MaxInt64

// ErrUnreadable marks a record that this release must leave as it is.
var ErrUnreadable = errors.New("this replica leaves it untouched")

// Config describes a replica.
type Config struct {
	Self Host // with no address if it never takes a slot

	// Options has a new secret, and zero for each setting that is left to the cluster.
	Options Charter
	// Defaults complete the options if this replica is the first.
	Defaults view.Settings

	// Patience bounds the wait for a successor when it leaves.
	Patience time.Duration
}

// An Env carries out a Machine's effects. Its methods must not change the Machine.
type Env interface {
	// Get and Swap start a call of the registry, which is answered with [Machine.Got] or
	// [Machine.Swapped] by about the timeout. A slot has one call at a time, but see [Machine.Hedge].
	Get(slot int, timeout time.Duration)
	Swap(slot int, version string, r *Record, timeout time.Duration)

	// Start runs a slot's member on what the record has stored.
	Start(slot int, r *Record)
	// Committed answers [Machine.Commit].
	Committed(slot int)
	// Stop closes the member, and is answered with [Machine.Stopped].
	Stop(slot int)
	// Abort silences the member at once. Nothing more of it may reach the Machine.
	Abort(slot int)

	// Send tries to deliver a note to another replica.
	Send(to Host, n Note)
	// Locate says where a slot is to be dialled.
	Locate(slot int, h Host)
}

// Health is how a slot's member looks from here.
type Health uint8

// The degrees of health.
const (
	Down      Health = iota
	Answering        // but it has yet to take its place in the view
	Serving
)

// Facts are what the replica's connections show. Safety depends on none of them.
type Facts struct {
	Health [Count]Health
	Hosts  [Count]Host
	Guests []Host // other replicas that take slots and are connected to this one, oldest first

	// Unreachable is set if others can't dial this replica.
	Unreachable bool
}

// A Machine is one replica's part in keeping the slots. Its methods that change anything
// must be called from a step's event.
type Machine struct {
	cfg   Config
	env   Env
	now   peer.Time
	wake  peer.Time
	facts Facts

	charter Charter // zero until it is known
	refusal error   // why it can't follow the charter in the registry
	slots   [Count]slot
	serial  uint64 // of its last write
	random  uint64
	latency time.Duration // of the last call that succeeded
	moves   moves
}

// New returns a machine that starts at Time 0.
func New(cfg Config, env Env) *Machine {
	m := &Machine{cfg: cfg, env: env, random: uint64(cfg.Self.Incarnation), moves: moves{leaveBy: never}}
	for i := range m.slots {
		m.slots[i].index = i
	}
	return m
}

// Step checks the leases, handles an event, if any, and does what is due. It returns when
// to step again at the latest. A change of the facts calls for a step too.
func (m *Machine) Step(now peer.Time, facts Facts, event func()) (wake peer.Time) {
	m.now, m.facts = max(m.now, now), facts
	for i := range m.slots {
		s := &m.slots[i]
		if s.tenure != nil && m.now >= s.tenure.expiry {
			m.lose(s)
		}
		m.noteHealth(s)
	}
	if event != nil {
		event()
	}
	m.wake = never
	m.move()
	for i := range m.slots {
		if s := &m.slots[i]; s.tenure != nil {
			m.keep(s)
		} else {
			m.watch(s)
		}
		if t := m.slots[i].tenure; t != nil {
			m.due(t.expiry)
		}
	}
	return m.wake
}

// due reports whether t has come, and otherwise asks for a step then.
func (m *Machine) due(t peer.Time) bool {
	if t > m.now {
		m.wake = min(m.wake, t)
	}
	return t <= m.now
}

// upTo returns a duration from 0 to d, which differs among replicas.
func (m *Machine) upTo(d time.Duration) time.Duration {
	m.random = m.random*6364136223846793005 + 1442695040888963407
	return time.Duration(float64(d) * float64(m.random>>40) / (1 << 24))
}

func (m *Machine) lease() time.Duration {
	return cmp.Or(m.charter.Lease, m.cfg.Options.Lease, DefaultLease)
}

// moveTime is long enough for a member to close, or for its successor to start.
func (m *Machine) moveTime() time.Duration { return settleTime + 8*min(m.latency, callTime(m.lease())) }

// Got answers [Env.Get]. The record is nil if it is absent.
func (m *Machine) Got(slot int, r *Record, version string, err error) {
	s := &m.slots[slot]
	if s.busy, s.err = false, err; err == nil {
		m.latency = m.now - s.calledAt
		m.observe(s, r, version)
	} else if errors.Is(err, ErrUnreadable) {
		s.current = false
		m.lose(s)
	}
	m.pace(s)
}

// Swapped answers [Env.Swap]. Conflict is set if the record had another version.
func (m *Machine) Swapped(slot int, version string, conflict bool, err error) {
	s := &m.slots[slot]
	// Even a conflict may come from this replica's own write, if that was given up as lost.
	s.busy, s.current, s.writeErr = false, false, err
	if conflict {
		s.writeErr, s.readAt = nil, m.now
		return
	}
	if err == nil {
		s.err, m.latency = nil, m.now-s.calledAt
		m.observe(s, s.writing, version)
	}
	m.pace(s)
}

// Commit starts to store a running member's changes, by a write that also renews the slot.
func (m *Machine) Commit(slot int, changes []store.Record) {
	if t := m.slots[slot].tenure; t != nil {
		t.store, t.commit, t.writeAt = apply(t.store, changes), m.serial+1, m.now
	}
}

// Stopped reports that a member has closed, be it unasked, and has nothing left to store.
func (m *Machine) Stopped(slot int) {
	s := &m.slots[slot]
	if t := s.tenure; t != nil {
		if t.phase != stopping {
			s.shunUntil = m.now + t.lease // it would only fail here again
		}
		t.phase, t.writeAt = releasing, m.now
	}
}

// Expiry returns when a slot's member must fall silent, or 0 if there is none.
func (m *Machine) Expiry(slot int) peer.Time {
	if t := m.slots[slot].tenure; t != nil && t.hasMember() {
		return t.expiry
	}
	return 0
}

// Charter returns the cluster's, which is zero until the registry has told it.
func (m *Machine) Charter() Charter { return m.charter }

// Refusal returns why this replica can't ever join the cluster, or nil.
func (m *Machine) Refusal() error {
	if m.refusal == nil || m.charter.Lease != 0 {
		return nil
	}
	return fmt.Errorf("the options don't match the cluster in the registry, whose settings are fixed; use the same, or another registry: %w", m.refusal)
}

// Failure returns what is wrong with the registry, or nil.
func (m *Machine) Failure() error {
	for i := range m.slots {
		if s := &m.slots[i]; s.err != nil || s.writeErr != nil {
			return fmt.Errorf("the registry can't be used for %s: %w", Name(i), cmp.Or(s.err, s.writeErr))
		}
	}
	if m.refusal != nil {
		return fmt.Errorf("the registry has a cluster with other settings: %w", m.refusal)
	}
	return nil
}

// Problem says what the registry has to do with any slot that is down, or returns "".
func (m *Machine) Problem() string {
	if err := m.Failure(); err != nil {
		return err.Error()
	}
	for i := range m.slots {
		switch s := &m.slots[i]; {
		case m.facts.Health[i] != Down:
		case !s.known || s.busy && m.now-s.calledAt >= renewal(m.lease()):
			return "waiting for the registry to answer"
		case s.tenure != nil:
		case s.record == nil || s.record.State == Free:
			return fmt.Sprintf("the registry has no host for %s yet; any replica without AsClient takes it", Name(i))
		case m.outOfReach(s):
			return fmt.Sprintf("%q keeps renewing %s in the registry, but can't be reached at %q; open that port, or give it WithAdvertise", s.record.Host.ID, Name(i), s.record.Host.Addr)
		default:
			return fmt.Sprintf("the registry has %s on %q, and it is taken over if not renewed for %v", Name(i), s.record.Host.ID, s.record.Charter.Lease)
		}
	}
	return ""
}
