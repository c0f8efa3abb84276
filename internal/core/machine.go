// Package core is a whole node as one pure state machine: the group, a lock
// algorithm and an election, and what all of them share. The library drives it
// with real sockets, disks and clocks, and the simulator with false ones.
//
// One step is Advance, any number of events, Settle and Group.Transmit.
package core

import (
	"errors"
	"fmt"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/group"
	"github.com/peerlock/peerlock/internal/journal"
	"github.com/peerlock/peerlock/internal/ledger"
	"github.com/peerlock/peerlock/ring"
)

// Why a call fails or a lock ends. The root package documents them.
var (
	ErrLocked   = errors.New("peerlock: the name is locked")
	ErrLost     = errors.New("peerlock: the lock was lost, because this node's lease ended")
	ErrNoQuorum = errors.New("peerlock: no quorum")
	ErrClosed   = errors.New("peerlock: the node is closed")
)

// defaultReplicas is the number of coordinators for each name under Lin.
const defaultReplicas = 3

// A Host is what drives a Machine. Its methods must not call the Machine.
type Host interface {
	group.Network

	// LeaderChanged reports that a term has ended or begun.
	LeaderChanged(Leader)
}

// A Machine is one node.
type Machine struct {
	// Group takes network events and operators' orders.
	Group *group.Group

	// Trace, if set, sees every message that an algorithm or election sends.
	Trace func(to alg.Session, m alg.Message)

	// Stride is the most pieces of long work that one Settle does.
	Stride int

	cfg     group.Config
	host    Host
	journal journal.Journal
	ledger  *ledger.Ledger
	chores  chores // until the session ends

	table
	epoch
	leadership
	surveys

	stopped  error // why the node is closing
	closeBy  group.Time
	left     bool
	finished bool
}

// New returns a node that starts with what it had stored, in key order. It fills
// in cfg.Seats and cfg.Defaults.
func New(cfg group.Config, host Host, stored []journal.Record) (*Machine, error) {
	cfg.Seats = seats
	cfg.Defaults = group.Settings{Replicas: defaultReplicas, VirtualNodes: ring.DefaultVirtualNodes}
	m := &Machine{Stride: defaultStride, cfg: cfg, host: host}
	var err error
	if m.ledger, err = ledger.Load(&m.journal, stored); err != nil {
		return nil, err
	}
	if m.Group, err = group.New(cfg, host, (*tenant)(m), &m.journal, stored); err != nil {
		return nil, err
	}
	return m, nil
}

// Advance begins a step. The time must have been read after the step's events
// happened.
func (m *Machine) Advance(now group.Time) {
	m.Group.Advance(now)
	m.ledger.Advance(m.Group.Now())
}

// Settle does what is due. Another step is due at Group.Wake, or at once if the
// machine is Behind. Group.Transmit may be left to one that follows soon, so that
// their messages share packets.
func (m *Machine) Settle() {
	limit := m.Stride
	for {
		limit = m.chores.do(m.epochChores.do(limit))
		m.serveCalls()
		m.reviewLeader()
		m.reviewClose()
		if m.Group.Idle() {
			break
		}
		m.Group.Work()
	}
	m.sweep(limit)
}

// CommitReady reports whether TakeCommit would return anything.
func (m *Machine) CommitReady() bool { return m.journal.Ready() }

// TakeCommit returns the changes to store next, or nil. The host answers with
// Committed or Group.DiskFailed.
func (m *Machine) TakeCommit() []journal.Record {
	if !m.journal.Ready() {
		return nil
	}
	m.Group.Committing()
	return m.journal.Take()
}

// Committed reports that the last changes taken are on disk.
func (m *Machine) Committed() {
	m.Group.Committed()
	if d, ok := m.mutex.(alg.Durable); ok {
		d.Stored()
	}
}

// Votes returns the number of vote records.
func (m *Machine) Votes() int { return m.ledger.Len() }

func (m *Machine) send(to alg.Session, msg alg.Message) {
	if m.Trace != nil {
		m.Trace(to, msg)
	}
	m.Group.Post(to, msg)
}

// tenant is a Machine as the group sees it.
type tenant Machine

func (t *tenant) Installed() {
	m := (*Machine)(t)
	settings := m.Group.View().Settings
	backend, method := lookUp(settings)
	if backend == nil || method == nil {
		t.Stop(fmt.Errorf("the cluster uses %q and %q, which this release does not have", settings.Algorithm, settings.Election))
		return
	}
	if m.cfg.Disk == 0 && !backend.Clients {
		m.bar(fmt.Errorf("peerlock: a client can't lock under %s, in which only members take part; run this node as a member, or found the cluster with lin or centralized", backend.Name))
	}
	if m.Group.Session() == 0 {
		return
	}
	if m.cfg.Disk != 0 || backend.Clients {
		m.followView(backend)
	}
	m.followElectorate(method)
	m.reviewSurveys()
}

func (t *tenant) Ended() {
	m := (*Machine)(t)
	m.epoch, m.election, m.gathering, m.chores = epoch{ring: m.ring}, election{}, nil, nil
	m.reviewLeader() // its work must not hear only after a million holders
	m.loseLocks()
}

// Notice allows twice what it was measured to take with a million locks.
func (t *tenant) Notice() time.Duration { return time.Duration(t.calls) * time.Microsecond }

func (t *tenant) Deliver(from alg.Session, view uint64, msg alg.Message) {
	m := (*Machine)(t)
	switch {
	case len(msg.Name) > MaxName:
	case msg.Kind.ForMutex():
		m.deliverToMutex(from, view, msg)
	case msg.Kind.ForElection():
		m.deliverToElector(from, view, msg)
	case msg.Kind == alg.Probe:
		m.onProbe(from, msg.Request)
	case msg.Kind == alg.Busy:
		m.onBusy(msg.Request)
	default:
		m.deliverToSurvey(from, msg)
	}
}

func (t *tenant) Stop(reason error) { (*Machine)(t).Close(fmt.Errorf("%w: %w", ErrClosed, reason)) }
