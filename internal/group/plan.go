package group

import (
	"cmp"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
)

// draft returns the view that this member would like next, and whether it is worth
// having. Whatever has gathered since the last goes into one view.
func (g *Group) draft() (next View, wanted bool) {
	v := g.view
	next = *v
	next.Number++
	next.Floor, next.Ceiling = v.Ceiling, v.Ceiling+(v.Ceiling-v.Floor)
	if members := g.nextMembers(); members != nil && v.confirmed() {
		next.Members, next.Roll = members, next.Number
	}
	revised, admitted := g.reviseSessions(&next), g.admit(&next)
	g.confirmLeader(&next)
	return next, revised || admitted || g.notable(&next)
}

// notable reports whether next matters to every node, whatever its sessions.
func (g *Group) notable(next *View) bool {
	v := g.view
	return !v.confirmed() || g.spentView == v.Number || next.Roll != v.Roll || next.Leader != v.Leader || next.Term != v.Term
}

// complete works out what follows from a draft's members and sessions.
func (g *Group) complete(next View) *View {
	v := g.view
	if next.Roll != v.Roll || !slices.Equal(g.core, next.memberSessions()) {
		next.Notice = next.Number
		if !g.sameSeats(v, &next) {
			next.Epoch = next.Number
		}
		if !slices.Equal(v.Electors(), next.Electors()) {
			next.Electorate, next.Leader, next.Term = next.Number, v.Leader, v.Term
			g.confirmLeader(&next) // the last election no longer counts
		}
	}
	if g.notable(&next) {
		next.Notice = next.Number
	}
	return &next
}

func (g *Group) sameSeats(v, w *View) bool {
	return slices.EqualFunc(g.cfg.Seats(v), g.cfg.Seats(w), func(a, b alg.Seat) bool { return a.Identity == b.Identity })
}

// reviseSessions drops the sessions that have left or are proved dead, and
// updates the rest. It reports whether any changed.
func (g *Group) reviseSessions(next *View) bool {
	var revised []Session // nil until something changes
	for i, s := range next.Sessions {
		gu := g.guest(s.ID)
		drop := gu.left || slices.Contains(g.dead, s.ID)
		if gu.stance.Version > s.Stance.Version {
			s.Stance = gu.stance
		}
		s.Evicting = s.Evicting || g.condemned(&s)
		if revised == nil && (drop || s != next.Sessions[i]) {
			revised = append(make([]Session, 0, len(next.Sessions)), next.Sessions[:i]...)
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

// maxAdmitted keeps the step that drafts a view short when a crowd returns at once.
const maxAdmitted = 256

// admit adds the applicants that can join, and reports whether there were any.
func (g *Group) admit(next *View) bool {
	g.applicants = slices.DeleteFunc(g.applicants, func(a applicant) bool {
		gu := g.guests[a.ID]
		return gu == nil || gu.admitted || gu.left || gu.until < g.now || a.Disk != 0 && g.view.refusal(&a) != ""
	})
	admitted := false
	for _, a := range g.applicants[:min(len(g.applicants), maxAdmitted)] {
		if at, there := next.seek(a.ID); !there && next.refusal(&a) == "" {
			if !admitted {
				next.Sessions, next.Members, admitted = slices.Clone(next.Sessions), slices.Clone(next.Members), true
			}
			a.Joined, a.Stance = next.Number, g.guests[a.ID].stance
			next.Sessions = slices.Insert(next.Sessions, at, a.Session)
			if a.Disk != 0 {
				next.Member(a.Node).Latest = next.Number
			}
		}
	}
	return admitted
}

// confirmLeader names the election's winner, but only once the old leader has
// resigned or died. So a confused election can never give two leaders.
func (g *Group) confirmLeader(next *View) {
	if next.Has(next.Leader) && g.guest(next.Leader).resigned < next.Term {
		return
	}
	next.Leader = 0
	for _, s := range g.core {
		if g.guest(s.ID).won == next.Electorate && next.Has(s.ID) {
			next.Leader, next.Term = s.ID, next.Floor
		}
	}
}

// nextMembers returns the members after one change, or nil if none is due. One
// at a time keeps every majority overlapping those of the view before.
func (g *Group) nextMembers() []Member {
	for _, o := range g.received {
		if o.Kind != Evict && o.Basis == g.view.Roll && o.expires > g.now {
			if members := g.view.apply(o.Order); members != nil && g.viable(members) {
				return members
			}
		}
	}
	// A blank disk under a known ID is swapped in by two views: the old disk out,
	// then the new one in. While the old one has a session, it may be alive.
	for i, m := range g.view.Members {
		c, settings := g.answerer(m.Addr), g.view.Settings
		if c == nil || g.view.Votes(c.disk) || c.fits(m.ID, &settings) != nil {
			continue
		}
		members := slices.Clone(g.view.Members)
		if m.Disk == 0 {
			members[i].Disk = c.disk
		} else if g.view.latest(m) == nil && !g.Reaches(m.Disk) {
			members[i].Disk = 0
		}
		if members[i] != m && g.viable(members) {
			return members
		}
	}
	return nil
}

// viable reports whether members has a majority that can choose a view, and adds
// nobody who is not answering.
func (g *Group) viable(members []Member) bool {
	return majority(members, g.able) && !slices.ContainsFunc(members, func(m Member) bool {
		return m.Disk != 0 && !g.view.Votes(m.Disk) && !g.Reaches(m.Disk)
	})
}

// apply returns the members after an Add or Remove, or nil if it changes nothing.
func (v *View) apply(o Order) []Member {
	members := slices.Clone(v.Members)
	i, there := slices.BinarySearchFunc(members, o.ID, func(m Member, id string) int { return cmp.Compare(m.ID, id) })
	switch {
	case o.Kind == Remove && there:
		return slices.Delete(members, i, i+1)
	case o.Kind == Add && there && members[i].Addr != o.Addr:
		members[i].Addr = o.Addr
		return members
	case o.Kind == Add && !there && o.Disk != 0 && !v.Votes(o.Disk) && len(members) < MaxMembers:
		return slices.Insert(members, i, Member{ID: o.ID, Addr: o.Addr, Disk: o.Disk})
	}
	return nil
}
