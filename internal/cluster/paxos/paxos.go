// Package paxos chooses a series of values, each by one instance of single-decree Paxos.
//
// It guarantees that an instance chooses at most one value, and one that was proposed,
// however messages are lost, repeated or reordered and processes crash. A value is
// chosen in the end if some proposer reaches a quorum for long enough.
//
// It assumes that an acceptor keeps what it has saved, and that the quorums of one
// instance intersect.
//
// This file is the algorithm, and has no timing. A [Participant] adds what a real
// process needs: saving before answering, taking turns and repeating lost messages.
package paxos

import (
	"cmp"
	"slices"

	"github.com/peerlock/peerlock/internal/base/peer"
)

// A Ballot orders attempts to choose a value. Naming the process makes it unique
// without the proposer storing anything.
type Ballot struct {
	Round    uint64
	Proposer peer.Incarnation
}

func (b Ballot) compare(c Ballot) int {
	return cmp.Or(cmp.Compare(b.Round, c.Round), cmp.Compare(b.Proposer, c.Proposer))
}

// A Phase is the kind of a message.
type Phase uint8

// The phases. Promise answers Prepare, Accepted answers Accept, and Rejected either.
const (
	Prepare Phase = iota + 1
	Promise
	Accept
	Accepted
	Rejected
)

// A Message is about one instance.
type Message[V any] struct {
	Phase    Phase
	Instance uint64
	Ballot   Ballot // in Rejected, the higher one
	Prior    Ballot // in Promise, that of Value
	Value    *V     // in Accept, and in Promise if one was accepted
}

// IsRequest reports whether the message is for an acceptor.
func (m *Message[V]) IsRequest() bool { return m.Phase == Prepare || m.Phase == Accept }

// An Acceptor is what an acceptor must not forget.
type Acceptor[V any] struct {
	Instance           uint64
	Promised, Accepted Ballot
	Value              *V
}

// answer never looks at what is proposed. A value that one acceptor may have helped
// to choose must be acceptable to all, or the instance could never end.
func (a *Acceptor[V]) answer(m *Message[V]) *Message[V] {
	if m.Ballot.compare(a.Promised) < 0 {
		return &Message[V]{Phase: Rejected, Instance: m.Instance, Ballot: a.Promised}
	}
	a.Instance, a.Promised = m.Instance, m.Ballot
	if m.Phase == Prepare {
		return &Message[V]{Phase: Promise, Instance: m.Instance, Ballot: m.Ballot, Prior: a.Accepted, Value: a.Value}
	}
	a.Accepted, a.Value = m.Ballot, m.Value
	return &Message[V]{Phase: Accepted, Instance: m.Instance, Ballot: m.Ballot}
}

// A Quorum is a majority of the acceptors, or all of them.
type Quorum struct {
	Acceptors peer.Voters
	Unanimous bool
}

// An attempt is a proposer's state for one ballot.
type attempt[V any] struct {
	Quorum
	request *Message[V] // the Prepare, and then the Accept
	acks    peer.Voters // of request
	value   *V          // the proposer's own, until a promise brings one
	prior   Ballot      // of value
}

// count takes an answer. Once a quorum has promised, it returns the Accept to send.
// Once a quorum has accepted, it returns the chosen value.
func (a *attempt[V]) count(from peer.StoreID, m *Message[V]) (accept *Message[V], chosen *V) {
	if m.Ballot != a.request.Ballot || m.Phase != a.request.Phase+1 || a.acks.Has(from) {
		return nil, nil
	}
	if m.Value != nil && m.Prior.compare(a.prior) > 0 {
		a.value, a.prior = m.Value, m.Prior
	}
	a.acks = append(a.acks, from)
	switch {
	case !a.Acceptors.Majority(a.acks.Has) || a.Unanimous && len(a.silent()) > 0:
		return nil, nil
	case m.Phase == Promise:
		a.request, a.acks = &Message[V]{Phase: Accept, Instance: m.Instance, Ballot: m.Ballot, Value: a.value}, nil
		return a.request, nil
	}
	return nil, a.request.Value
}

// silent returns the acceptors that have not answered the request.
func (a *attempt[V]) silent() peer.Voters {
	return slices.DeleteFunc(slices.Clone(a.Acceptors), a.acks.Has)
}
