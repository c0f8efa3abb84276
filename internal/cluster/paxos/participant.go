package paxos

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
)

// maxUnsent bounds the answers that wait on a stalled store.
const maxUnsent = 256

// Config is a Participant's identity, inputs and effects.
type Config[V any] struct {
	Self      peer.Incarnation
	MaxResend time.Duration // the longest wait before a request is repeated
	Peers     Peers

	Send      func(to peer.Incarnation, m *Message[V])
	Broadcast func(to peer.Voters, m *Message[V])
	// Save starts to store the acceptor, and returns a test of whether that is done.
	Save func(*Acceptor[V]) (saved func() bool)
	// Mark returns the value that the acceptors are asked to accept. It may add a note, which is no part of the
	// choice, and which later attempts inherit.
	Mark func(*V) *V
	// Chosen may report a value more than once, until Begin.
	Chosen func(*V)
}

// Peers tells who is reachable. It guides turns and retries, never safety.
type Peers interface {
	Reaches(peer.StoreID) bool
	Reachable(peer.Incarnation) bool
	// Rank counts the reachable voters that come before this process.
	Rank(peer.Voters) int
}

// A Participant is one process's acceptor and proposer. Any participant may propose, so
// nothing depends on an election. They take turns only to avoid collisions.
type Participant[V any] struct {
	cfg      Config[V]
	instance uint64

	acceptor Acceptor[V]
	saved    func() bool
	unsent   []reply[V] // waiting for the store

	turns           turns
	attempt         *attempt[V]
	askedAt, resend peer.Time
}

type reply[V any] struct {
	saved func() bool
	to    peer.Incarnation
	msg   *Message[V]
}

// New returns a participant with the acceptor that it had saved. Begin must follow.
func New[V any](cfg Config[V], saved Acceptor[V]) *Participant[V] {
	return &Participant[V]{cfg: cfg, acceptor: saved, saved: func() bool { return true }}
}

// Begin moves on to an instance, in which it proposes no earlier than notBefore. The
// tick is the unit of its waits.
func (p *Participant[V]) Begin(instance uint64, acceptors peer.Voters, notBefore peer.Time, tick time.Duration) {
	if p.acceptor.Instance != instance {
		p.acceptor = Acceptor[V]{}
	}
	p.instance, p.attempt = instance, nil
	p.turns = turns{peers: p.cfg.Peers, acceptors: acceptors, earliest: notBefore, tick: tick}
}

// Propose starts an attempt if a value is wanted and this participant's turn has come.
// Otherwise it must be called again at Wake. An attempt under another quorum is given up.
func (p *Participant[V]) Propose(now peer.Time, q Quorum, wanted func() bool, value func() *V) {
	p.turns.acceptors = q.Acceptors
	if p.attempt != nil && p.attempt.Unanimous == q.Unanimous && slices.Equal(p.attempt.Acceptors, q.Acceptors) {
		return
	}
	p.attempt = nil
	if p.turns.waiting() { // wanted may be costly, so it is not asked again before the turn
		p.turns.queue(now)
		if !p.turns.come() {
			return
		}
	}
	// A value that was accepted here may have been chosen, so it must be seen through.
	if p.acceptor.Value == nil && !wanted() {
		p.Withdraw()
		return
	}
	p.turns.queue(now)
	if !p.turns.come() {
		return
	}
	ballot := Ballot{p.turns.nextRound(p.acceptor.Promised), p.cfg.Self}
	prepare := &Message[V]{Phase: Prepare, Instance: p.instance, Ballot: ballot}
	p.attempt = &attempt[V]{Quorum: q, value: value(), request: prepare}
	p.ask(now)
}

// Accepted returns the value that this participant has accepted in the instance, or nil.
func (p *Participant[V]) Accepted() *V { return p.acceptor.Value }

// Abandon gives up the attempt that is under way, if any.
func (p *Participant[V]) Abandon() { p.attempt = nil }

// Withdraw gives up waiting for a turn.
func (p *Participant[V]) Withdraw() { p.turns.since, p.turns.due = 0, 0 }

// Wake returns when this participant's turn comes, or 0 if it awaits none.
func (p *Participant[V]) Wake() peer.Time { return p.turns.due }

func (p *Participant[V]) ask(now peer.Time) {
	p.askedAt, p.resend = now, now+p.turns.tick
	p.cfg.Broadcast(p.attempt.Acceptors, p.attempt.request)
}

// Retry repeats a request without raising the ballot, so that slow stores can catch up.
func (p *Participant[V]) Retry(now peer.Time) {
	if p.attempt == nil || now < p.resend {
		return
	}
	silent := p.attempt.silent()
	unreachable := func(s peer.StoreID) bool { return !p.cfg.Peers.Reaches(s) }
	if p.attempt.Unanimous && slices.ContainsFunc(silent, unreachable) {
		p.attempt = nil // it may come back with another store
		return
	}
	// A value can be large, so repeats come ever more slowly. A unanimous attempt keeps its pace,
	// since it may wait long for its last acceptor, and should end as soon as that one is ready.
	if !p.attempt.Unanimous {
		p.resend = now + min(now-p.askedAt, p.cfg.MaxResend)
	}
	p.cfg.Broadcast(silent, p.attempt.request)
}

// Receive handles a message of the current instance.
func (p *Participant[V]) Receive(now peer.Time, from peer.Process, m *Message[V]) {
	switch {
	case m.Phase == Accept && m.Value == nil:
	case m.IsRequest():
		p.answer(now, from.Incarnation, m)
	case m.Phase == Rejected:
		p.backOff(now, m.Ballot)
	case p.attempt != nil:
		accept, chosen := p.attempt.count(from.Store, m)
		if accept != nil {
			accept.Value = p.cfg.Mark(accept.Value)
			p.ask(now)
		} else if chosen != nil {
			p.cfg.Chosen(chosen)
		}
	}
}

func (p *Participant[V]) answer(now peer.Time, to peer.Incarnation, m *Message[V]) {
	before := p.acceptor
	msg := p.acceptor.answer(m)
	if msg.Phase == Rejected {
		p.cfg.Send(to, msg)
		return
	}
	if to != p.cfg.Self {
		p.backOff(now, m.Ballot)
	}
	if p.acceptor.Promised != before.Promised || p.acceptor.Accepted != before.Accepted {
		p.saved = p.cfg.Save(&p.acceptor)
	}
	if len(p.unsent) == maxUnsent {
		p.unsent = p.unsent[1:]
	}
	p.unsent = append(p.unsent, reply[V]{p.saved, to, msg})
	p.SendSaved()
}

// SendSaved sends the answers whose state has reached the store.
func (p *Participant[V]) SendSaved() {
	for len(p.unsent) > 0 && p.unsent[0].saved() {
		p.cfg.Send(p.unsent[0].to, p.unsent[0].msg)
		p.unsent = p.unsent[1:]
	}
}

// backOff leaves the field to a higher ballot.
func (p *Participant[V]) backOff(now peer.Time, b Ballot) {
	if b.Round >= p.turns.round && (p.attempt == nil || b.compare(p.attempt.request.Ballot) > 0) {
		p.turns.yield(now, b, p.attempt != nil)
		p.attempt = nil
	}
}
