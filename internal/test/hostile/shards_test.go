package hostile

import (
	"fmt"
	"testing"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/service/message"
	"github.com/peerlock/peerlock/internal/service/roles"
	"github.com/peerlock/peerlock/internal/service/shards"
	"github.com/peerlock/peerlock/internal/test/sim"
)

const shardCount = 6

// shards returns an offer, an order, a tally or an owner, mostly under a key that the simulator's group follows.
func (g *generator) shards(own alg.Session) message.Message {
	m := directoryMessage[shards.Entry](g, own)
	switch e := &m.Entry; g.choose(6) {
	case 0, 1:
		offer := generate[shards.Offer](g)
		offer.Count = pick(g, offer.Count, shardCount, shardCount)
		e.Key, e.Value = "ggroup", &shards.Entry{Offer: offer}
	case 2:
		e.Key = fmt.Sprintf("w%d.%d", g.session().ID, g.choose(4))
		e.Value = &shards.Entry{Order: generate[shards.Order](g)}
	case 3:
		e.Key, e.Value = "t", &shards.Entry{Tally: generate[shards.Tally](g)}
	case 4:
		return message.Message{Shards: &shards.Message{Owners: directoryMessage[roles.Term](g, own)}}
	}
	return message.Message{Shards: &shards.Message{Board: m}}
}

// FuzzNonsenseAmidShards aims at a group's planner and workers. A forged offer or order may move shards, but
// gives none two owners, and all are shared evenly again once the rogue has died.
func FuzzNonsenseAmidShards(f *testing.F) {
	for seed := range 12 {
		f.Add(uint8(seed), randomTape(uint64(seed), 6000))
	}
	f.Fuzz(func(t *testing.T, setup uint8, tape []byte) {
		var crew *sim.Crew
		backend := catalog.Backends[int(setup)%len(catalog.Backends)]
		c := withstand(t, backend, "bully", func(c cluster, rogue *sim.Node) {
			crew = c.NewCrew()
			for _, n := range c.Nodes[:3] {
				crew.Join(n, shardCount)
			}
			c.await("even shares", crew.Balanced)
			for g := (&generator{tape: tape, from: c.incarnation(rogue)}); len(g.tape) > 0; {
				g.view = c.View()
				m := g.shards(rogue.Machine().Session())
				for _, n := range c.Nodes[:3] { // a follower believes only a majority
					rogue.Post(n, m)
				}
				c.run(pick(g, 0, 0, 0, ttl/20))
			}
		})
		c.await("even shares again", crew.Balanced)
	})
}
