package sim

import (
	"fmt"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/service/leader"
	"github.com/peerlock/peerlock/internal/service/locks"
)

// LeadRole starts a call of Role.Lead, which lasts for one term. Its name makes the checker
// treat it as a lock, so that two leaders are two holders.
func (n *Node) LeadRole(role string) *Call {
	return n.begin(&Call{
		names: []string{locks.Key(locks.Role, role)},
		call:  locks.Call{Name: role, Kind: locks.Role, Label: n.ID + "'s label"},
	})
}

// announce follows a grant or an end, and tells a role's watchers in a later step, as the library does.
func (c *Call) announce() {
	if c.call.Kind != locks.Role || c.Token == 0 {
		return
	}
	p := c.proc
	p.w.roleTerms[roleTerm{c.call.Name, p.node.ID, c.Token}] = p
	p.later(0, func() {
		if c.Held() {
			p.Service.AssumeRole(c.call.Name, c.Token, p.Addr(), c.call.Label)
		} else {
			p.Service.ResignRole(c.call.Name, c.Token)
		}
	})
}

type roleTerm struct {
	role, id string
	term     int64
}

// A RoleWatch is one process's knowledge of a role's leader.
type RoleWatch struct {
	leader.Leader
	role    string
	proc    *process
	session alg.Session
	newest  int64 // in that session
}

// WatchRole starts to watch a role on a running node, which must not be watching it yet.
func (n *Node) WatchRole(role string) *RoleWatch {
	p := n.proc
	rw := &RoleWatch{role: role, proc: p}
	p.do(func() {
		if err := p.Service.WatchRole(role, rw.changed); err != nil {
			p.w.failf("%v", err)
		}
	})
	return rw
}

// Stop ends the watch.
func (rw *RoleWatch) Stop() {
	rw.proc.do(func() { rw.proc.Service.UnwatchRole(rw.role) })
}

func (rw *RoleWatch) changed(l leader.Leader) {
	p, w := rw.proc, rw.proc.w
	if rw.Leader = l; l.Term == 0 {
		return
	}
	if rw.session != p.Session() {
		rw.session, rw.newest = p.Session(), 0
	}
	led := w.roleTerms[roleTerm{rw.role, l.ID, l.Term}]
	truthful := led != nil && l.Self == (led == p) && l.Label == l.ID+"'s label"
	if !truthful || l.Term < rw.newest {
		w.breach(fmt.Errorf("%s is told that %q is led by %+v, after term %d", p.node.ID, rw.role, l, rw.newest))
	}
	rw.newest = l.Term
}

// right reports whether the watch names the role's live term, or none if there is none.
func (rw *RoleWatch) right() bool {
	open := rw.proc.w.history(locks.Key(locks.Role, rw.role)).Open()
	return len(open) == 0 && rw.Term == 0 || len(open) == 1 && rw.Term == open[0].Token
}

// watchRoles has each of a node's processes watch the workload's role, with a break now and then.
func (x *exploration) watchRoles(n *Node, rw *RoleWatch) {
	x.After(x.upTo(x.TTL/2), func() {
		switch {
		case !x.busy || n.proc == nil && n.replica != nil:
			return
		case n.proc == nil || n.proc.paused():
		case rw == nil || rw.proc != n.proc:
			rw = n.WatchRole(x.names[0])
			x.watches = append(x.watches, rw)
		case x.rough && x.chance(0.2):
			rw.Stop()
			x.watches, rw = slices.DeleteFunc(x.watches, func(other *RoleWatch) bool { return other == rw }), nil
		}
		x.watchRoles(n, rw)
	})
}

// checkWatchers demands that all come to see that the role is vacant, then led, then vacant again.
func (x *exploration) checkWatchers() {
	wrong := func(rw *RoleWatch) bool { return x.view.Has(rw.proc.Session()) && rw.proc.alive() && !rw.right() }
	agree := func() bool { return !slices.ContainsFunc(x.watches, wrong) }
	x.demand("watchers to see no leader", 4*x.TTL, agree)
	if lockers := x.lockers(); len(lockers) > 0 {
		c := pick(x.World, lockers...).LeadRole(x.names[0])
		x.demand("watchers to see the leader", 4*x.TTL, func() bool { return c.Ended || c.Held() && agree() })
		c.Unlock()
		x.demand("watchers to see the leader resign", 4*x.TTL, agree)
	}
	for _, rw := range x.watches {
		rw.Stop()
	}
}
