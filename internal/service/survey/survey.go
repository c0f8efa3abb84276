// Package survey asks sessions what they hold or await, or to give a hold up. A survey goes through
// a member, its hub, because a client knows of no other clients.
//
// It guarantees that a lock which is held throughout a survey is listed. It assumes
// that messages arrive once and in order, and that views drop the sessions that are dead.
package survey

import (
	"maps"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/control"
	"github.com/peerlock/peerlock/internal/service/locks"
)

// A Query is what a survey asks.
type Query struct {
	Name    string // "" for all
	Waiters bool   // in place of holders
	Revoke  int64  // if set, holds with this token are ended, and listed both then and once they are released
}

func (q Query) message(id alg.Stamp) control.Message {
	m := control.Message{Kind: control.Survey, Request: alg.Request{Name: q.Name, Stamp: id}}
	if q.Waiters || q.Revoke != 0 {
		m.Holding = &control.Holding{Token: q.Revoke}
	}
	return m
}

// queryOf undoes [Query.message].
func queryOf(m control.Message) Query {
	if m.Holding == nil {
		return Query{Name: m.Name}
	}
	return Query{Name: m.Name, Waiters: m.Holding.Token == 0, Revoke: m.Holding.Token}
}

// Calls lists and revokes this node's own calls, as a [locks.Table] does.
type Calls interface {
	List(name string, waiters bool, visit func(locks.Holder)) compact.Task
	Revoke(name string, token int64, done func([]locks.Holder)) compact.Task
}

// Config is the inputs and effects of Surveys.
type Config struct {
	Calls   Calls
	Census  func(key string, changed func()) locks.Census
	Reaches func(peer.StoreID) bool
	Now     func() peer.Time
	Send    func(to alg.Session, m control.Message)
}

// A survey is one that this node has asked for.
type survey struct {
	query   Query
	done    func([]locks.Holder)
	id      alg.Stamp
	hub     alg.Session
	holders []locks.Holder
	earlier int      // how many of them are from before it was last asked
	awaited []string // as the hub last told, or else the hub
}

// Surveys is one node's part in all surveys.
type Surveys struct {
	cfg  Config
	view *view.View
	self alg.Session // 0 without a session

	serial      int64
	own         []*survey
	collections []*collection
	tasks       compact.Tasks
}

// New returns a node's surveys, before it has a session.
func New(cfg Config) *Surveys { return &Surveys{cfg: cfg} }

// Start gathers the answers, in no order. It waits for a silent session that may have to do with the
// name until its lease has ended, unless it has revoked the only hold that can have the token.
// Cancelling it returns the answers so far, and the IDs of the nodes that it is known to wait for.
func (ss *Surveys) Start(q Query, done func([]locks.Holder)) (cancel func() ([]locks.Holder, []string)) {
	s := &survey{query: q, done: done}
	ss.own = append(ss.own, s)
	ss.ask(s)
	return func() ([]locks.Holder, []string) {
		ss.remove(s)
		return s.holders, s.awaited
	}
}

func (ss *Surveys) remove(s *survey) {
	ss.own = slices.DeleteFunc(ss.own, func(other *survey) bool { return other == s })
}

// Install follows a view that has the node's session. It starts again the surveys that
// have lost their hub or their session, and stops waiting for the dead.
func (ss *Surveys) Install(v *view.View, self alg.Session) {
	for _, c := range ss.collections {
		ss.widen(c, v)
	}
	ss.view, ss.self = v, self
	for _, s := range ss.own {
		ss.ask(s)
	}
	for _, c := range ss.collections {
		maps.DeleteFunc(c.awaited, func(s alg.Session, _ bool) bool { return !v.Has(s) })
	}
	ss.finishCollections()
}

// End follows the end of the session.
func (ss *Surveys) End() { ss.self, ss.collections, ss.tasks = 0, nil, compact.Tasks{} }

// Work does up to budget pieces of long work, and returns what is left of the budget.
func (ss *Surveys) Work(budget int) int { return ss.tasks.Run(budget) }

// Behind reports whether long work is left.
func (ss *Surveys) Behind() bool { return ss.tasks.Pending() }

func (ss *Surveys) ask(s *survey) {
	if ss.self != 0 && (s.id.Session != ss.self || !ss.view.Has(s.hub)) {
		ss.serial++
		s.id, s.hub = alg.Stamp{Time: ss.serial, Session: ss.self}, ss.pickHub()
		if s.query.Revoke == 0 { // what was revoked won't be listed again
			s.holders = nil
		}
		s.earlier, s.awaited = len(s.holders), nil
		if s.hub != ss.self && ss.view.Has(s.hub) {
			s.awaited = []string{ss.view.Session(s.hub).Node}
		}
		ss.cfg.Send(s.hub, s.query.message(s.id))
	}
}

func (ss *Surveys) pickHub() (hub alg.Session) {
	if ss.view.Session(ss.self).Store != 0 {
		return ss.self
	}
	for _, m := range ss.view.Members {
		if s := ss.view.Latest(m); s != nil && (hub == 0 || ss.cfg.Reaches(m.Store)) {
			hub = s.ID
		}
	}
	return hub
}

// Receive handles a survey's message.
func (ss *Surveys) Receive(from alg.Session, m control.Message) {
	own := slices.IndexFunc(ss.own, func(s *survey) bool { return s.id == m.Stamp })
	collected := slices.IndexFunc(ss.collections, func(c *collection) bool { return c.question.Stamp == m.Stamp })
	switch {
	case m.Kind == control.Survey && m.Stamp.Session == from && collected < 0:
		ss.collect(m)
	case m.Kind == control.List:
		ss.list(from, m)
	case m.Kind == control.Listing && own >= 0 && m.Listing != nil:
		ss.read(ss.own[own], m.Listing)
	case m.Kind == control.Listing && collected >= 0 && m.Stamp.Session != ss.self:
		ss.cfg.Send(m.Stamp.Session, m)
	case m.Kind == control.Listed && collected >= 0:
		delete(ss.collections[collected].awaited, from)
		ss.finishCollections()
	case m.Kind == control.Awaiting && own >= 0 && len(m.Awaited) <= maxAwaited:
		ss.own[own].awaited = m.Awaited
	case m.Kind == control.Surveyed && own >= 0 && from == ss.own[own].hub:
		ss.finish(ss.own[own])
	}
}

// read takes a page of answers. A revoked hold is listed a second time once it is released. No other hold
// can have its token unless it is a reader's, so that ends the survey, whoever else has yet to answer.
func (ss *Surveys) read(s *survey, page *control.Page) {
	if len(s.holders)+len(page.Entries) > cap(s.holders) { // append would copy a long list five times over
		s.holders = slices.Grow(s.holders, len(s.holders)+len(page.Entries))
	}
	released := false
	for _, e := range page.Entries {
		h := locks.Described(e.Name, e.Shared, &e.Holding, ss.cfg.Now())
		h.ID = page.ID
		same := func(told locks.Holder) bool { return told.ID == h.ID && told.Kind == h.Kind }
		released = released || s.query.Revoke != 0 && !h.Shared && slices.ContainsFunc(s.holders[s.earlier:], same)
		s.holders = append(s.holders, h)
	}
	if released {
		ss.finish(s)
	}
}

func (ss *Surveys) finish(s *survey) {
	ss.remove(s)
	s.done(s.holders)
}
