package survey

import (
	"maps"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/control"
	"github.com/peerlock/peerlock/internal/service/locks"
)

// maxAwaited bounds the nodes that a hub names as awaited.
const maxAwaited = 500

// A collection is a hub's part in a survey.
//
// For one name, it takes a census and asks only the sessions that this finds. A census can be held up,
// as a grant can. The hub then asks everyone, so that the asker has the answers of those who are well,
// and it is done as soon as either way is.
type collection struct {
	question control.Message      // a List
	asked    map[alg.Session]bool // so far
	awaited  map[alg.Session]bool
	told     []string // the IDs that the asker was last told of as awaited

	censuses []locks.Census // until they are complete
	slow     bool           // the survey has lasted past a tick
	everyone bool           // all sessions have been asked, and are awaited
}

func (ss *Surveys) collect(m control.Message) {
	m.Kind = control.List
	c := &collection{question: m, asked: make(map[alg.Session]bool), awaited: make(map[alg.Session]bool)}
	ss.collections = append(ss.collections, c)
	if m.Name == "" {
		ss.askEveryone(c)
		return
	}
	for _, key := range locks.Keys(m.Name, queryOf(m).Waiters) {
		c.censuses = append(c.censuses, ss.cfg.Census(key, func() { ss.narrow(c) }))
	}
}

func (ss *Surveys) askSession(c *collection, s alg.Session) {
	if !c.asked[s] {
		c.asked[s], c.awaited[s] = true, true
		ss.cfg.Send(s, c.question)
	}
}

func (ss *Surveys) askEveryone(c *collection) {
	c.everyone = true
	for _, s := range ss.view.Sessions {
		ss.askSession(c, s.ID)
	}
}

// narrow awaits only the sessions that the censuses have found, once they are complete. A census
// leaves out the hub, and may not know of a call that the asker has only just made.
func (ss *Surveys) narrow(c *collection) {
	found := []alg.Session{ss.self, c.question.Stamp.Session}
	for _, census := range c.censuses {
		shares, known := census.Shares()
		if !known {
			return
		}
		for _, share := range shares {
			found = append(found, share.Session)
		}
	}
	c.stopCensuses()
	if c.everyone && queryOf(c.question).Revoke != 0 {
		return // one that the census leaves out may have just revoked, and its answer be on the way
	}
	c.everyone = false
	for _, s := range found {
		if ss.view.Has(s) {
			ss.askSession(c, s)
		}
	}
	maps.DeleteFunc(c.awaited, func(s alg.Session, _ bool) bool { return !slices.Contains(found, s) })
	ss.finishCollections()
}

func (c *collection) stopCensuses() {
	for _, census := range c.censuses {
		census.Stop()
	}
	c.censuses = nil
}

// Tick asks everyone where a census is held up, and tells the askers of slow surveys whom they wait for.
func (ss *Surveys) Tick() {
	for _, c := range ss.collections {
		switch {
		case !c.slow:
		case c.censuses != nil && !c.everyone:
			ss.askEveryone(c)
		default:
			ss.tellAwaited(c)
		}
		c.slow = true
	}
}

// tellAwaited names the silent nodes to an asker, which as a client knows of no other clients.
func (ss *Surveys) tellAwaited(c *collection) {
	ids := []string{}
	for s := range c.awaited {
		ids = append(ids, ss.view.Session(s).Node)
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	ids = ids[:min(len(ids), maxAwaited)]
	if c.told == nil || !slices.Equal(ids, c.told) {
		id := c.question.Stamp
		c.told = ids
		ss.cfg.Send(id.Session, control.Message{Kind: control.Awaiting, Request: alg.Request{Stamp: id}, Awaited: ids})
	}
}

// widen asks the sessions that are new in v, since a hub that was behind may not have known of
// a holder. A member's answer brings its view with it, so once all have answered the hub is up to
// date. Stopping there lets a survey end although sessions keep joining and dying.
func (ss *Surveys) widen(c *collection, v *view.View) {
	awaitedMember := func(s view.Session) bool { return s.Store != 0 && c.awaited[s.ID] }
	if c.everyone && slices.ContainsFunc(ss.view.Sessions, awaitedMember) {
		for _, s := range v.Sessions {
			if !ss.view.Has(s.ID) {
				ss.askSession(c, s.ID)
			}
		}
	}
}

// complete waits out a quarantine for one name, since the members may have forgotten its holder.
func (ss *Surveys) complete(c *collection) bool {
	quarantined := c.question.Name != "" && ss.view.Withholds()
	return len(c.awaited) == 0 && (c.everyone || c.censuses == nil) && !quarantined
}

func (ss *Surveys) finishCollections() {
	for _, c := range ss.collections {
		if id := c.question.Stamp; ss.complete(c) {
			c.stopCensuses()
			ss.cfg.Send(id.Session, control.Message{Kind: control.Surveyed, Request: alg.Request{Stamp: id}})
		}
	}
	ss.collections = slices.DeleteFunc(ss.collections, ss.complete)
}
