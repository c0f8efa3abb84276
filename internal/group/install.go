package group

import (
	"fmt"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
)

// trusts reports whether the sender's view may be adopted. A node's first comes
// only from a peer that it was told of, or from a cluster that names its disk.
func (g *Group) trusts(e *Envelope) bool {
	if e.Disk == 0 {
		return false
	}
	return g.view.Number > 0 || e.News.Votes(g.cfg.Disk) || e.Pong != nil && slices.ContainsFunc(g.cfg.Seeds, func(m Member) bool {
		return m.Addr == e.Pong.Addr && (m.ID == "" || m.ID == e.Pong.Node)
	})
}

// install adopts a view that has been chosen. Views may be skipped.
func (g *Group) install(v *View) {
	prev := g.view
	if v.Number <= prev.Number || !v.sound() || !g.mayFollow(v) {
		return
	}
	if _, err := g.cfg.Settings.Merge(v.Settings); err != nil {
		g.tenant.Stop(fmt.Errorf("the cluster refuses this node: %w", err))
		return
	}
	g.adopt(v)
	g.enrolled = g.enrolled || g.Votes()
	g.storeView()
	if v.Roll != prev.Roll {
		g.promiseEveryone()
		g.auditor = auditor{}
		g.nextBeat = g.now
	}
	g.installedAt, g.stirred = g.now, true
	g.acceptor = acceptor{unsent: g.unsent}
	g.proposer = proposer{}
	g.checkSession()
	g.pruneLinks()
	g.tenant.Installed()
	g.runErrands() // so that one which removed this node succeeds before it stops
	if g.enrolled && !g.Votes() && v.confirmed() {
		g.tenant.Stop(ErrRemoved)
	}

	early := g.early
	g.early, g.weight = nil, 0
	for i := range early {
		if e := &early[i]; e.Cluster == v.Cluster {
			g.dispatch(e)
		}
	}
}

func (g *Group) adopt(v *View) {
	g.view, g.core, g.clock, g.pace = v, v.memberSessions(), v.Floor, g.cfg.TTL
	if !g.Votes() {
		return
	}
	for _, s := range v.Sessions {
		g.pace = min(g.pace, s.TTL)
		g.guest(s.ID).admitted = true
	}
}

// viewFor returns the view as a process needs it. A client gets the members'
// sessions and its own, so that its traffic does not grow with the others.
func (g *Group) viewFor(run, disk uint64) *View {
	if disk != 0 {
		return g.view
	}
	v := *g.view
	v.Sessions = slices.Clone(g.core)
	for i, _ := g.view.seek(alg.Session(run)); i < len(g.view.Sessions) && g.view.Sessions[i].Run == run; i++ {
		if at, there := v.seek(g.view.Sessions[i].ID); !there {
			v.Sessions = slices.Insert(v.Sessions, at, g.view.Sessions[i])
		}
	}
	return &v
}

func (g *Group) tellView(run, disk uint64) {
	if run != g.cfg.Run && g.cfg.Disk != 0 && g.view.Number > 0 {
		g.send(Address{Run: run}, Envelope{News: g.viewFor(run, disk)})
	}
}
