package view

import "cmp"

// Clients can't reach each other, so they take no part in elections. The members know
// them all, and rank them when they plan a view.

// A Contact is a client that leads, as the nodes that don't have its session know it.
type Contact struct {
	ID   string
	Addr string // a replica's advertised address; a plain client has none
}

// Nominee returns the client that outranks every member, or nil if the election decides.
// Members that want to lead come first, then clients that do, and then the other replicas.
func (v *View) Nominee() (best *Session) {
	for _, e := range v.Electors() {
		if e.Candidate {
			return nil
		}
	}
	for i := range v.Sessions {
		if s := &v.Sessions[i]; s.Store == 0 && standing(s) > 0 && (best == nil || outranks(s, best)) {
			best = s
		}
	}
	return best
}

// standing orders clients before their IDs do. At 0 a client is never named.
func standing(s *Session) (rank int) {
	if s.Status.Candidate {
		rank += 2
	}
	if s.Status.Replica {
		rank++
	}
	return rank
}

// outranks prefers the later of one process's sessions, since the earlier has ended.
func outranks(s, t *Session) bool {
	byStanding, byID := cmp.Compare(standing(s), standing(t)), compareIDs(s.Node, t.Node)
	return cmp.Or(byStanding, byID, cmp.Compare(s.Joined, t.Joined)) > 0
}

// LeaderOutranked works out [View.Outranked], from a view that has every session.
func (v *View) LeaderOutranked() bool {
	if nominee := v.Nominee(); nominee != nil {
		return v.Leader != 0 && v.Leader != nominee.ID
	}
	return v.LeadingClient.ID != ""
}
