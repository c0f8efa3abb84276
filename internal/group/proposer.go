package group

import (
	"slices"
	"time"
)

// A proposer tries to get the next view chosen. Any member may, so that nothing
// depends on an election. They take turns by rank only to avoid collisions.
type proposer struct {
	wantedAt  Time // since when a view has been wanted; 0 if none is
	notBefore Time
	rival     uint64 // the process that it last gave way to
	proposeAt Time   // when this member's turn comes, if it is waiting for that
	round     uint64

	attempt           *Paxos // the Prepare or Accept under way
	begunAt, resendAt Time
	acceptors         []Member
	ayes              []uint64 // their disks
	value             *View
	prior             Ballot // of value, if an acceptor supplied it
}

func (g *Group) propose() {
	g.proposeAt = 0
	switch {
	case g.attempt != nil || g.cfg.Disk == 0:
	case g.view.Number == 0:
		if first := g.foundingView(); first != nil && g.takeTurn(first.Members) {
			g.prepare(first.Members, first)
		}
	case !g.Votes() || !g.Quorum():
		g.wantedAt = 0
	case g.wantedAt != 0 && !g.takeTurn(g.view.Members):
	default:
		// A value accepted here may have been chosen, so it must be seen through.
		if next, wanted := g.draft(); !wanted && g.pledge.Value == nil {
			g.wantedAt = 0
		} else if g.takeTurn(g.view.Members) {
			g.prepare(g.view.Members, g.complete(next))
		}
	}
}

// takeTurn reports whether this member's turn has come, and otherwise waits for it.
func (g *Group) takeTurn(acceptors []Member) bool {
	if g.wantedAt == 0 {
		g.wantedAt = max(g.now, g.installedAt+viewGap)
	}
	if !g.isNear(g.byRun[g.rival]) { // it may have died at the end of a long duel
		g.notBefore = min(g.notBefore, g.now+g.ticks(g.rank(acceptors)+1)<<4)
	}
	turn := max(g.wantedAt+2*g.ticks(g.rank(acceptors)), g.notBefore)
	if g.now < turn {
		g.proposeAt = turn
	}
	return g.now >= turn
}

func (g *Group) prepare(acceptors []Member, value *View) {
	g.round = max(g.round, g.pledge.Promised.Round) + 1
	g.acceptors, g.value, g.prior = acceptors, value, Ballot{}
	g.begin(&Paxos{Phase: Prepare, Instance: g.view.Number + 1, Ballot: Ballot{g.round, g.cfg.Run}})
}

// rank counts the reachable members before this one.
func (g *Group) rank(members []Member) (rank int) {
	for _, m := range members {
		if m.Disk == g.cfg.Disk {
			break
		}
		if g.Reaches(m.Disk) {
			rank++
		}
	}
	return rank
}

func (g *Group) ticks(n int) time.Duration { return time.Duration(n) * tick(g.pace) }

func (g *Group) begin(p *Paxos) {
	g.attempt, g.ayes, g.begunAt, g.resendAt = p, nil, g.now, g.now+tick(g.pace)
	g.broadcast(g.acceptors, Envelope{Paxos: p})
}

// retryProposal repeats a question without raising the ballot, so that slow
// disks can catch up with it.
func (g *Group) retryProposal() {
	if g.attempt == nil || g.now < g.resendAt {
		return
	}
	silent := slices.DeleteFunc(slices.Clone(g.acceptors), func(m Member) bool { return slices.Contains(g.ayes, m.Disk) })
	if g.view.Number == 0 && slices.ContainsFunc(silent, func(m Member) bool { return !g.Reaches(m.Disk) }) {
		g.attempt = nil // a founder may come back with another disk
		return
	}
	g.resendAt = g.now + min(g.now-g.begunAt, Heartbeat(g.cfg.TTL)) // a view can be large
	g.broadcast(silent, Envelope{Paxos: g.attempt})
}

// giveWay leaves the field to a higher ballot, for longer with each round and
// each rank, so that some proposer is left alone for as long as it needs.
func (g *Group) giveWay(b Ballot) {
	if b.Round < g.round || g.attempt != nil && b.compare(g.attempt.Ballot) <= 0 {
		return
	}
	if b.Round > g.round || g.attempt != nil {
		members := g.view.Members
		if g.view.Number == 0 {
			members = g.acceptors
		}
		g.notBefore = g.now + g.ticks(g.rank(members)+1)<<min(b.Round, 12)
	}
	g.round, g.rival, g.attempt = b.Round, b.Run, nil
}

func (g *Group) onVerdict(disk uint64, p *Paxos) {
	if p.Phase == Rejected {
		g.giveWay(p.Ballot)
		return
	}
	if g.attempt == nil || p.Ballot != g.attempt.Ballot || p.Phase != g.attempt.Phase+1 || slices.Contains(g.ayes, disk) {
		return
	}
	if p.Value != nil && p.Prior.compare(g.prior) > 0 {
		g.value, g.prior = p.Value, p.Prior
	}
	g.ayes = append(g.ayes, disk)
	aye := func(disk uint64) bool { return slices.Contains(g.ayes, disk) }
	carried := majority(g.acceptors, aye)
	if g.view.Number == 0 {
		carried = !slices.ContainsFunc(g.acceptors, func(m Member) bool { return !aye(m.Disk) })
	}
	switch {
	case !carried:
	case p.Phase == Promise:
		g.begin(&Paxos{Phase: Accept, Instance: p.Instance, Ballot: p.Ballot, Value: g.value})
	default:
		g.announce(g.value)
	}
}

// announce installs a chosen view and tells those whom it concerns. Whoever
// misses this hears of it with their next heartbeat.
func (g *Group) announce(next *View) {
	prev := g.view
	if g.install(next); g.view != next {
		return
	}
	told := make(map[uint64]bool)
	tell := func(run, disk uint64) {
		if !told[run] {
			told[run] = true
			g.tellView(run, disk)
		}
	}
	for _, m := range slices.Concat(prev.Members, next.Members) {
		if c := g.byDisk[m.Disk]; c != nil {
			tell(c.run, c.disk)
		}
	}
	for _, s := range next.Sessions {
		if next.Notice == next.Number || s.Joined == next.Number || s.Evicting {
			tell(s.Run, s.Disk)
		}
	}
	for _, s := range prev.Sessions {
		if !next.Has(s.ID) {
			tell(s.Run, s.Disk)
		}
	}
}
