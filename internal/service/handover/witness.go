package handover

import alg "github.com/peerlock/peerlock/algorithms"

// Coordinated reports whether the node has a session, and its algorithm is [alg.Coordinated].
func (h *Handover) Coordinated() bool { return h.epoch != nil && h.epoch.coordinated != nil }

// Witnesses returns who can tell which sessions hold a name, and how many of them must: a majority
// of its coordinators, or every member if the algorithm is not coordinated.
func (h *Handover) Witnesses(name string) (sessions []alg.Session, quorum int) {
	e := h.epoch
	if e.coordinated == nil {
		for _, p := range e.roster.Peers {
			sessions = append(sessions, p.Session)
		}
		return sessions, len(sessions)
	}
	for _, seat := range e.roster.Ring.AppendOwners(nil, name, e.coordinated.Coordinators()) {
		sessions = append(sessions, e.roster.Seats[seat].Session)
	}
	return sessions, len(sessions)/2 + 1
}

// Shares returns the sessions that have a place for a name at this coordinator. It reports false
// while the coordinator could not grant the name, since it may then not know of a holder.
func (h *Handover) Shares(name string) (shares []alg.Share, known bool) {
	if e := h.epoch; !e.retired && !e.holdsBack(name) {
		return e.coordinated.Shares(name)
	}
	return nil, false
}
