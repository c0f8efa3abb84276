package group

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/journal"
)

// A lease is the session's side of staying alive. The session lives while the
// promises of a majority of members stand, and a lapse is final.
type lease struct {
	session  alg.Session // 0 once the node has left
	serial   uint64
	promises map[uint64]Time // by disk: until when each may be trusted
	deadline Time            // 0 until a majority has promised
	joined   bool
	refusal  string

	stance   Stance
	won      uint64
	resigned int64

	left   alg.Session // the last to end, in this process or the one before
	leftAt Time        // when the members may be told of that
}

// Session returns this node's session, or 0 if it is not in the view.
func (g *Group) Session() alg.Session {
	if !g.joined {
		return 0
	}
	return g.session
}

// Deadline returns when the session ends unless it is renewed, or 0. That is early
// enough for the last holder to hear within the lease.
func (g *Group) Deadline() Time {
	if g.deadline == 0 {
		return 0
	}
	return g.deadline - g.notice()
}

// notice is bounded, or the lease would be too short to renew.
func (g *Group) notice() Time { return min(g.tenant.Notice(), g.cfg.TTL/2) }

// Stand tells the cluster whether this member wants to lead.
func (g *Group) Stand(standing bool) {
	if g.stance.Standing != standing {
		g.stance.Standing = standing
		g.restate()
	}
}

func (g *Group) restate() {
	g.stance.Version++
	g.nextBeat = g.now
}

// Claim asks for the next term, having won the current election.
func (g *Group) Claim() {
	if g.won != g.view.Electorate {
		g.won, g.nextBeat = g.view.Electorate, g.now
	}
}

// Resign reports that this node has finished with a term.
func (g *Group) Resign(term int64) { g.resigned, g.nextBeat = term, g.now }

// Leave ends the session for good, and tells the members, so that they need not
// wait for its lease. It is also stored, for when nobody is left to tell.
func (g *Group) Leave() {
	g.broadcast(g.view.Members, Envelope{Leave: g.session})
	if g.joined {
		g.left, g.leftAt = g.session, g.now
		if g.enrolled {
			store(g, journal.LeftKey, &departure{g.left})
		}
	}
	g.dropSession()
}

// Gone reports whether the view has let go of the session that left.
func (g *Group) Gone() bool { return !g.view.Has(g.left) }

func (g *Group) announceLeave() {
	if !g.Gone() && g.now >= g.leftAt {
		g.broadcast(g.view.Members, Envelope{Leave: g.left})
	}
}

func (g *Group) newSession() {
	g.serial++
	g.session = alg.Session(g.cfg.Run + g.serial)
	g.promises = make(map[uint64]Time)
	g.nextBeat = g.now
}

// endSession gives the holders a tenth of a TTL to stop before it tells the
// members, as a lapse that they noticed by themselves would.
func (g *Group) endSession() {
	if g.view.Has(g.session) {
		g.left, g.leftAt = g.session, g.now+g.notice()+g.cfg.TTL-hold(g.cfg.TTL)
	}
	g.dropSession()
	g.newSession()
}

func (g *Group) dropSession() {
	joined := g.joined
	g.session, g.deadline, g.joined, g.won = 0, 0, false, 0
	g.links = links{linkTo: make(map[alg.Session]*link)}
	if joined {
		g.tenant.Ended()
	}
}

// checkSession follows a new view.
func (g *Group) checkSession() {
	s := g.view.Session(g.session)
	if s == nil && g.joined || s != nil && s.Evicting {
		g.endSession()
	} else if s != nil {
		g.joined, g.refusal = true, ""
	}
}

func (g *Group) ping(to Address) {
	g.send(to, Envelope{Ping: &Ping{
		Session: g.session, Node: g.cfg.ID, TTL: g.cfg.TTL, SentAt: g.now,
		Addr: to.Addr, Hears: g.isNear(g.byRun[to.Run]),
		// Without a lease, a session could be proved lapsed before it had begun.
		Join: g.deadline != 0 && !g.joined, Joined: g.joined,
		Spent: g.spent(), Curious: len(g.errands)+len(g.early) > 0, Stance: g.stance, Won: g.won, Resigned: g.resigned,
	}})
}

func (g *Group) onPong(e *Envelope) {
	p := e.Pong
	if p.Refusal != "" {
		g.refusal = p.Refusal
	}
	if p.Session == 0 && p.Refusal != "" || e.Disk == 0 {
		return
	}
	wasNear := g.isNear(g.byRun[e.Run])
	c := g.hear(e, p.Node, 0, true)
	c.wishes, c.wishedIn, c.askedAt, c.diskless = p.Wishes, e.View, p.SentAt, p.Diskless
	if slices.Contains(g.kept, p.Addr) {
		g.byAddr[p.Addr] = c
		delete(g.notes, p.Addr)
		g.stirred = true
	}
	if !wasNear && g.view.Votes(e.Disk) {
		g.ping(Address{Run: e.Run}) // so that it knows it is heard
	}
	// A promise counts from when the ping was sent, which is before the member
	// started counting, and only towards a member list as new as the member's.
	if p.Promised && g.view.Votes(e.Disk) && p.Session == g.session && p.SentAt <= g.now && p.Roll <= g.view.Number {
		g.promises[e.Disk] = max(g.promises[e.Disk], p.SentAt+hold(g.cfg.TTL))
		g.extend()
	}
}

// extend moves the deadline forward to where a majority's promises end.
func (g *Group) extend() {
	first := g.deadline == 0
	for _, m := range g.view.Members {
		until := g.promises[m.Disk]
		if until > max(g.deadline, g.now) && majority(g.view.Members, func(disk uint64) bool { return g.promises[disk] >= until }) {
			g.deadline = until
			g.stirred = g.stirred || len(g.errands) > 0
		}
	}
	if first && g.deadline != 0 {
		g.nextBeat = g.now // to ask to join
	}
}
