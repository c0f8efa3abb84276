package group

import (
	"fmt"
	"maps"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
)

// A guest is what a member knows of a session from its pings.
type guest struct {
	until    Time // the end of this member's promise
	admitted bool // it has been in a view, so it can't join again
	left     bool
	stance   Stance
	won      uint64
	resigned int64
}

// An applicant asks to join, and knew of the given view when it did.
type applicant struct {
	Session
	view uint64
}

// A grantor is the member's side of leases. None of it touches the disk.
type grantor struct {
	guests     map[alg.Session]*guest
	applicants []applicant
	// amnesia is when this member last may have made promises that it does not
	// remember. It starts at 0, the start of the process.
	amnesia   Time
	spentView uint64 // the view whose clock range someone has half used
}

func (g *Group) guest(id alg.Session) *guest {
	if g.guests[id] == nil {
		g.guests[id] = &guest{}
	}
	return g.guests[id]
}

// promisedUntil returns when this member's promises to s have all run out.
func (g *Group) promisedUntil(s *Session) Time { return max(g.guest(s.ID).until, g.amnesia+s.TTL) }

// promiseEveryone follows a change of members. A session that has not heard of
// it lives on promises from an old majority, of which the new one may know
// nothing. Those can't be renewed without the session hearing of it.
func (g *Group) promiseEveryone() { g.amnesia = g.now }

func (g *Group) forgetGuests() {
	maps.DeleteFunc(g.guests, func(id alg.Session, gu *guest) bool { return gu.until < g.now && !g.view.Has(id) })
}

func (g *Group) onPing(e *Envelope) {
	p := e.Ping
	crowded := len(g.byRun) > 2*MaxSessions && g.byRun[e.Run] == nil
	if g.cfg.Disk == 0 || p.TTL < MinTTL || p.TTL > MaxTTL || len(p.Node) > MaxID || p.Session != 0 && !owns(e.Run, p.Session) || crowded {
		return
	}
	c := g.hear(e, p.Node, p.TTL, p.Hears)
	c.diskless = p.Stance.Diskless
	pong := &Pong{Session: p.Session, SentAt: p.SentAt, Addr: p.Addr, Node: g.cfg.ID, Roll: g.view.Roll, Diskless: g.stance.Diskless}
	s := g.view.Session(p.Session)
	if !g.enrolled { // a disk that has been removed is never added again
		pong.Wishes = g.wishes()
	} else if g.Votes() && p.Session != 0 && (s == nil || !s.Evicting) {
		pong.Promised, pong.Refusal = g.renew(e, s)
	}
	reply := Envelope{Pong: pong}
	concerned := e.View < g.view.Notice || p.Joined != (s != nil) || s != nil && s.Evicting || p.Spent || p.Curious
	if e.View < g.view.Number && (e.Disk != 0 || concerned) {
		reply.News = g.viewFor(e.Run, e.Disk)
	}
	g.reply(e, reply)
	if g.view.Votes(e.Disk) && !g.isNear(c) {
		g.ping(Address{Run: e.Run}) // it has just come back
	}
}

// renew promises a session its TTL from now, and notes what it asks for.
func (g *Group) renew(e *Envelope, s *Session) (promised bool, refusal string) {
	p := e.Ping
	if s == nil && g.guests[p.Session] == nil && len(g.guests) >= 4*MaxSessions {
		return false, tooMany
	}
	gu := g.guest(p.Session)
	gu.until = max(gu.until, g.now+p.TTL)
	if p.Stance.Version > gu.stance.Version || p.Won > gu.won || p.Resigned > gu.resigned {
		if p.Stance.Version > gu.stance.Version {
			gu.stance = p.Stance
		}
		gu.won, gu.resigned, g.stirred = max(gu.won, p.Won), max(gu.resigned, p.Resigned), true
	}
	if p.Spent && e.View > g.spentView && e.View <= g.view.Number {
		g.spentView, g.stirred = e.View, true
	}
	if !p.Join || gu.admitted || e.Cluster == 0 {
		return true, ""
	}
	a := applicant{Session{ID: p.Session, Run: e.Run, Node: p.Node, Disk: e.Disk, TTL: p.TTL}, e.View}
	g.applicants = slices.DeleteFunc(g.applicants, func(b applicant) bool { return b.ID == a.ID && b.view <= a.view })
	if refusal = g.view.refusal(&a); refusal == "" {
		g.applicants, g.stirred = append(g.applicants, a), true
	}
	return true, refusal
}

// maxNodes leaves room for each member to rejoin twice.
const maxNodes = MaxSessions - 2*MaxMembers

var tooMany = fmt.Sprintf("the cluster has its limit of %d members and clients", maxNodes)

// refusal returns why a session can't join this view, if it can't.
func (v *View) refusal(a *applicant) string {
	if a.Disk != 0 {
		// A member's latest session must be the live one. So a late request from a
		// process that has since been replaced is void.
		if m := v.Member(a.Node); m == nil || m.Disk != a.Disk || m.Latest > a.view || len(v.Sessions) >= MaxSessions {
			return "it is not a voting member yet"
		}
		return ""
	}
	if len(v.Sessions) >= maxNodes {
		return tooMany
	}
	if v.Member(a.Node) != nil || slices.ContainsFunc(v.Sessions, func(s Session) bool { return s.Node == a.Node && s.Run != a.Run }) {
		return fmt.Sprintf("the ID %q is in use by another process; give each its own (WithID)", a.Node)
	}
	return ""
}

func (g *Group) onLeave(e *Envelope) {
	// Only a session's own process, or its successor on the disk, can speak for it.
	s := g.view.Session(e.Leave)
	if gu := g.guests[e.Leave]; gu != nil && (owns(e.Run, e.Leave) || s != nil && s.Disk != 0 && s.Disk == e.Disk) {
		gu.left, g.stirred = true, true
	}
	if s == nil && e.View < g.view.Number {
		g.tellView(e.Run, e.Disk)
	}
}
