package courier

import (
	"slices"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/detector"
	"github.com/peerlock/peerlock/internal/cluster/link"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

var (
	sender   = peer.Process{Incarnation: 10}
	receiver = peer.Process{Incarnation: 20, Store: 2}
	voter    = peer.Process{Incarnation: 30, Store: 3}
	stranger = peer.Process{Incarnation: 40, Store: 4}
)

// An end is one node's courier, and what has come out of it.
type end struct {
	*Courier
	clock     view.Clock
	sent      []wire.Data
	delivered []int64 // the clock at each delivery
}

func newEnd(self peer.Process) *end {
	v := &view.View{Number: 1, Ceiling: 1 << 20, Members: []view.Member{{ID: "b", Store: 2}, {ID: "c", Store: 3}}}
	peers := detector.New[membership.Profile](self, "")
	for _, p := range []peer.Process{sender, receiver} {
		id := alg.Session(p.Incarnation + 1)
		s := view.Session{ID: id, Incarnation: p.Incarnation, Store: p.Store, TTL: time.Second}
		v.Sessions = append(v.Sessions, s)
		peers.Heard(p, "", time.Hour, true)
	}
	e := new(end)
	e.clock.Enter(v)
	e.Courier = New(Config{
		Node: &membership.Config{Process: self, TTL: time.Second}, PacketSize: 8, Peers: peers, Clock: &e.clock,
		Send: func(_ peer.Incarnation, d *wire.Data) {
			e.sent = append(e.sent, *d)
			e.sent[len(e.sent)-1].Packet.Messages = slices.Clone(d.Packet.Messages)
		},
		Deliver: func(alg.Session, []byte) { e.delivered = append(e.delivered, e.clock.Now()) },
	})
	e.SetView(v)
	e.Begin(alg.Session(self.Incarnation + 1))
	return e
}

func TestAMessageIsTakenOnlyFromItsSenderOrAVoterAndLiftsTheClock(t *testing.T) {
	const sentAt = 7 * view.Step
	for name, c := range map[string]struct {
		from           peer.Process
		relayed, taken bool
	}{
		"from its sender":        {sender, false, true},
		"relayed by a voter":     {voter, true, true},
		"relayed by a stranger":  {stranger, true, false},
		"sent in another's name": {voter, false, false},
	} {
		from, to := newEnd(sender), newEnd(receiver)
		from.clock.Witness(sentAt)
		from.Post(alg.Session(receiver.Incarnation+1), []byte("m"), link.Tag{})
		from.Transmit(0, 1)
		from.sent[0].Relayed = c.relayed
		to.Receive(c.from, &from.sent[0])
		if taken := len(to.delivered) == 1; taken != c.taken || taken && to.delivered[0] < sentAt {
			t.Errorf("%s: delivered at the clocks %v", name, to.delivered)
		}
	}
}
