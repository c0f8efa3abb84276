package survey

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/service/control"
	"github.com/peerlock/peerlock/internal/service/locks"
)

// entrySize is about the bytes of an entry beside its name and label.
const entrySize = 26

// An answer is this node's part in one survey, which it sends a page at a time.
type answer struct {
	cfg  *Config
	hub  alg.Session
	id   alg.Stamp
	page control.Page
	size int
}

// list answers a hub.
func (ss *Surveys) list(hub alg.Session, m control.Message) {
	self, q, a := ss.self, queryOf(m), &answer{cfg: &ss.cfg, hub: hub, id: m.Stamp}
	end := func() {
		a.flush()
		ss.cfg.Send(hub, control.Message{Kind: control.Listed, Request: m.Request})
	}
	if q.Revoke == 0 {
		ss.tasks.Add(ss.cfg.Calls.List(m.Name, q.Waiters, a.add))
		ss.tasks.Then(end)
		return
	}
	// A holder that exits as soon as it has unlocked may never get to say so.
	ss.tasks.Add(ss.cfg.Calls.List(m.Name, false, func(h locks.Holder) {
		if h.Token == q.Revoke {
			a.add(h)
			a.flush()
		}
	}))
	ss.tasks.Add(ss.cfg.Calls.Revoke(m.Name, q.Revoke, func(revoked []locks.Holder) {
		if ss.self == self {
			for _, h := range revoked {
				a.add(h)
			}
			end()
		}
	}))
}

func (a *answer) add(h locks.Holder) {
	a.page.ID, h.ID = h.ID, ""
	entry := control.Entry{Name: h.Name, Shared: h.Shared, Holding: h.Holding(a.cfg.Now())}
	a.page.Entries = append(a.page.Entries, entry)
	if a.size += entrySize + len(h.Name) + len(h.Label); a.size >= control.PageSize {
		a.flush()
	}
}

func (a *answer) flush() {
	if page := a.page; len(page.Entries) > 0 {
		a.page.Entries, a.size = make([]control.Entry, 0, len(page.Entries)), 0
		a.cfg.Send(a.hub, control.Message{Kind: control.Listing, Request: alg.Request{Stamp: a.id}, Listing: &page})
	}
}
