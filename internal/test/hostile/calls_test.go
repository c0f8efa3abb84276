package hostile

import (
	"errors"
	"testing"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/service/control"
	"github.com/peerlock/peerlock/internal/service/deadlock"
	"github.com/peerlock/peerlock/internal/service/directory"
	"github.com/peerlock/peerlock/internal/service/leader"
	"github.com/peerlock/peerlock/internal/service/locks"
	"github.com/peerlock/peerlock/internal/service/message"
	"github.com/peerlock/peerlock/internal/service/once"
	"github.com/peerlock/peerlock/internal/service/roles"
	"github.com/peerlock/peerlock/internal/service/survey"
	"github.com/peerlock/peerlock/internal/test/sim"
)

const thirdName = "third"

// directoryMessage is mostly the sender's own, as it must be to get past the first check.
func directoryMessage[V any](g *generator, own alg.Session) *directory.Message[V] {
	m := generate[directory.Message[V]](g)
	if g.choose(4) > 0 {
		m.Op = pick(g, m.Op, directory.Publish)
		m.Entry.ID.Publisher, m.Entry.Value, m.Asker = own, generate[V](g), own
	}
	if m.Op == directory.Confirm { // with the right serial it would validly complete a deadlock
		m.Serial = -1
	}
	return m
}

func (g *generator) wait(own alg.Session) message.Message {
	m := directoryMessage[deadlock.Edge](g, own)
	if e := m.Entry.Value; e != nil && g.choose(4) > 0 {
		for _, s := range []*locks.Stake{&e.Holds, &e.Wants} {
			s.Kind, s.Name = pick(g, s.Kind, locks.Plain, locks.Plain), pick(g, s.Name, otherName, thirdName)
		}
		m.Entry.Key = e.Holds.Key()
	}
	return message.Message{Waits: m}
}

// survey returns a message about one of a session's first surveys, or a revocation that just misses a hold.
func (g *generator) survey(of alg.Session, name string, token int64) message.Message {
	m := generate[control.Message](g)
	m.Kind = control.Survey + control.Kind(g.choose(6))
	m.Stamp = alg.Stamp{Time: int64(g.choose(4)), Session: pick(g, of, m.Stamp.Session)}
	pick(g,
		func() {},
		func() { m.Name, m.Holding = name, &control.Holding{Token: token + pick[int64](g, -1, 1)} },
		func() { m.Name, m.Holding = pick(g, name+"\x00", g.innerName()), &control.Holding{Token: token} },
	)()
	return message.Message{Control: m}
}

// jobs returns requests in the sender's own name.
func (g *generator) jobs(own alg.Session) *wire.Envelope {
	jobs := generate[once.Message](g)
	jobs.Session = own
	return &wire.Envelope{
		From: peer.Process{Incarnation: g.from}, Cluster: g.view.Cluster, View: g.view.Number, Floor: g.view.Floor,
		Datagram: message.Encode(message.Message{Jobs: jobs}),
	}
}

// FuzzNonsenseAmidCalls aims at a cluster in which a role is led and watched, a nested
// wait is published, permits are held and surveys are open, since most of the messages
// about those are otherwise dropped unread.
func FuzzNonsenseAmidCalls(f *testing.F) {
	for seed := range 12 {
		f.Add(uint8(seed), randomTape(uint64(seed), 12_000))
	}
	f.Fuzz(func(t *testing.T, setup uint8, tape []byte) {
		var role, permits, outer, blocker, nested *sim.Call
		backend := catalog.Backends[int(setup)%len(catalog.Backends)]
		c := withstand(t, backend, "bully", func(c cluster, rogue *sim.Node) {
			role, permits = c.Nodes[2].LeadRole(heldName), c.Nodes[1].Acquire(heldName, 3, 2, false)
			outer, blocker = c.Nodes[2].Lock(otherName), c.Nodes[0].Lock(thirdName)
			c.await("the holds", func() bool { return role.Held() && permits.Held() && outer.Held() && blocker.Held() })
			nested = sim.Under(outer).Lock(thirdName)
			// The simulator's own watcher would object to a forged term.
			must(t, c.Nodes[1].Machine().Service.WatchRole(heldName, func(leader.Leader) {}))
			c.run(2 * deadlock.Patience)

			for g := (&generator{tape: tape, from: c.incarnation(rogue)}); len(g.tape) > 0; c.run(0) {
				target, own := pick(g, c.Nodes[:4]...), rogue.Machine().Session()
				g.view = target.Machine().View()
				switch g.choose(8) {
				case 0:
					c.run(ttl / 10)
				case 1:
					c.inject(target, encode(t, g.jobs(own)))
				case 2:
					target.Machine().Service.Survey(survey.Query{Waiters: g.choose(2) == 0}, func([]locks.Holder) {})
					rogue.Post(target, g.survey(target.Machine().Session(), thirdName, blocker.Token))
				case 3:
					rogue.Post(target, g.survey(own, heldName, role.Token))
				default:
					d := pick(g, g.wait(own), message.Message{Roles: directoryMessage[roles.Term](g, own)})
					for _, n := range pick(g, []*sim.Node{target}, c.Nodes[:3]) { // a follower believes only a majority
						rogue.Post(n, d)
					}
				}
			}
		})

		if !role.Held() || !permits.Held() || !outer.Held() || !blocker.Held() || nested.Ended {
			t.Fatalf("a call has ended: %v", errors.Join(role.Err, permits.Err, outer.Err, blocker.Err, nested.Err))
		}
		watch := c.Nodes[0].WatchRole(heldName)
		c.await("the role's true leader", func() bool { return watch.Term == role.Token })
		closing := sim.Under(blocker).Lock(otherName)
		c.await("a real deadlock to be found", func() bool {
			return errors.Is(errors.Join(nested.Err, closing.Err), errs.ErrDeadlock)
		})
	})
}
