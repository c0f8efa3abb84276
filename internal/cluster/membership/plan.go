package membership

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/view"
)

// maxAdmitted keeps the step that plans a view short when a crowd returns at once.
const maxAdmitted = 256

// A Planner works out the next view as a pure function of its fields. Whatever has
// gathered since the last view goes into one.
type Planner struct {
	Facts
	Requests   *Requests
	Quarantine Quarantine
	Expired    func(alg.Session) bool // tells what is proved
	Overdue    func(alg.Session) bool // tells whom a majority has not renewed for over a TTL
	Seats      view.Seats

	// Alone makes this member the only one, whoever answers.
	Alone bool
}

// Wanted reports whether a new view is worth having.
func (p Planner) Wanted() bool {
	_, wanted := p.draft()
	return wanted
}

// Plan returns the next view.
func (p Planner) Plan() *view.View {
	v := p.View
	next, _ := p.draft()
	sameMemberSessions := slices.Equal(v.WithoutClients().Sessions, next.WithoutClients().Sessions)
	if next.MembersVersion != v.MembersVersion || !sameMemberSessions {
		next.ClientVersion = next.Number
		if !p.Seats.Same(v, &next) {
			next.Epoch = next.Number
		}
		if !slices.Equal(v.Electors(), next.Electors()) {
			// The last election no longer counts, so the draft's choice of a leader is made again.
			next.ElectorsVersion = next.Number
			next.Leader, next.LeadingClient, next.LeaderLabel = v.Leader, v.LeadingClient, v.LeaderLabel
			next.Term = v.Term
			p.confirmLeader(&next)
		}
	}
	next.Outranked, next.Remainders = next.LeaderOutranked(), withoutDropped(&next)
	if p.concernsAll(&next) {
		next.ClientVersion = next.Number
	}
	return &next
}

// draft is the part of Plan that is cheap enough to do on every event.
func (p Planner) draft() (next view.View, wanted bool) {
	v := p.View
	next = *v
	next.Number++
	next.Floor, next.Ceiling = v.NextRange(p.TimeOfDay(p.Voters)+p.TokenLead, p.Range, p.Requests.lowView == v.Number)
	if p.Alone {
		next.Members, next.MembersVersion = []view.Member{*v.Member(p.ID)}, next.Number
	} else if members := p.nextMembers(); members != nil && p.mayChangeMembers() {
		next.Members, next.MembersVersion = members, next.Number
	}
	if next.MembersVersion == next.Number && p.mayChangeMembers() {
		next.Remainders = view.Remainders{MembersVersion: next.Number, Sessions: p.remainders()}
	}
	restarts := p.reviseQuarantine(&next)
	revised, admitted := p.reviseSessions(&next), p.admit(&next)
	p.confirmLeader(&next)
	return next, restarts || revised || admitted || p.concernsAll(&next)
}

// concernsAll reports whether next matters to every node, whatever its sessions.
func (p Planner) concernsAll(next *view.View) bool {
	v := p.View
	membersChange := !v.Confirmed() || next.MembersVersion != v.MembersVersion
	leaderChanges := next.Leader != v.Leader || next.Term != v.Term
	tokensRunLow := p.Requests.lowView == v.Number
	return membersChange || leaderChanges || tokensRunLow || v.Doubted || next.Quarantine != v.Quarantine
}

// reviseSessions drops the sessions that have left or expired, and updates the rest.
// It reports whether any changed.
func (p Planner) reviseSessions(next *view.View) bool {
	var revised []view.Session // nil until something changes
	for i, s := range next.Sessions {
		rec := p.Requests.sessions[s.ID]
		drop := rec.left || p.Expired(s.ID)
		if rec.status.Version > s.Status.Version {
			s.Status = rec.status
		}
		s.Evicting = s.Evicting || p.Requests.evicts(s) || p.Overdue(s.ID)
		if revised == nil && (drop || s != next.Sessions[i]) {
			revised = append(make([]view.Session, 0, len(next.Sessions)), next.Sessions[:i]...)
		}
		if revised != nil && !drop {
			revised = append(revised, s)
		}
	}
	if revised != nil {
		next.Sessions = revised
	}
	return revised != nil
}

// admit adds the sessions that can join, and reports whether there were any.
func (p Planner) admit(next *view.View) (admitted bool) {
	joiners := p.Requests.joiners
	for _, j := range joiners[:min(len(joiners), maxAdmitted)] {
		rec := p.Requests.sessions[j.ID]
		if at, there := next.Search(j.ID); !there && !rec.left && refusal(next, &j) == "" {
			if !admitted {
				next.Sessions, next.Members, admitted = slices.Clone(next.Sessions), slices.Clone(next.Members), true
			}
			j.Joined, j.Status = next.Number, rec.status
			next.Sessions = slices.Insert(next.Sessions, at, j.Session)
			if j.Store != 0 {
				next.Member(j.Node).Latest = next.Number
			}
		}
	}
	return admitted
}

// confirmLeader names the nominee, or else the election's winner, but only once the old leader
// has resigned or died. So a confused election can never give two leaders.
func (p Planner) confirmLeader(next *view.View) {
	if next.Has(next.Leader) && p.Requests.sessions[next.Leader].resigned < next.Term {
		return
	}
	next.Leader, next.LeadingClient, next.LeaderLabel = 0, view.Contact{}, ""
	if next.Quarantine != 0 {
		return
	}
	if s := next.Nominee(); s != nil {
		// A member that has not heard from it lacks its address, and leaves this to the others.
		if rec := p.Requests.sessions[s.ID]; rec.status.Version > 0 {
			next.Leader, next.LeadingClient, next.Term = s.ID, view.Contact{ID: s.Node, Addr: rec.addr}, next.Floor
			next.LeaderLabel = rec.label
		}
		return
	}
	for _, s := range next.Sessions {
		if s.Store != 0 && p.Requests.sessions[s.ID].won == next.ElectorsVersion {
			next.Leader, next.Term, next.LeaderLabel = s.ID, next.Floor, p.Requests.sessions[s.ID].label
		}
	}
}
