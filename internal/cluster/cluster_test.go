package cluster

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/link"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

const ttl = time.Second

// A network joins members that have nothing above them but a notebook. Envelopes take a millisecond.
type network struct {
	t        *testing.T
	now      peer.Time
	members  []*member
	inFlight []func()
	lost     func(to *member, e *wire.Envelope) bool
}

// A member is a Cluster, its Network, and a Service that only notes what it is told.
type member struct {
	*Cluster
	net       *network
	delivered []string
	ended     int
	stopped   error
}

func newNetwork(t *testing.T) (n *network, a, b, c *member) {
	n = &network{t: t, lost: func(*member, *wire.Envelope) bool { return false }}
	seeds := []view.Member{{ID: "a", Addr: "a:1"}, {ID: "b", Addr: "b:1"}, {ID: "c", Addr: "c:1"}}
	for i, seed := range seeds {
		m := &member{net: n}
		var err error
		m.Cluster, err = New(Config{Config: membership.Config{
			ID: seed.ID, Process: peer.Process{Incarnation: peer.Incarnation(i+1) << 40, Store: peer.StoreID(i + 1)},
			TTL: ttl, Seeds: seeds, Settings: view.Settings{Algorithm: "lin", Election: "bully"},
			Range: view.DefaultRange, Unix: 1_800_000_000 * time.Second,
		}}, m, nil)
		if err != nil {
			t.Fatal(err)
		}
		m.Start(notebook{m}, func(reason error) { m.stopped = reason })
		n.members = append(n.members, m)
	}
	n.await("all to join", func() bool {
		return !slices.ContainsFunc(n.members, func(m *member) bool { return len(m.View().Sessions) < len(seeds) })
	})
	return n, n.members[0], n.members[1], n.members[2]
}

func (m *member) Keep([]string) {}

func (m *member) Send(addr wire.Address, e *wire.Envelope) {
	frame, err := codec.Marshal(e)
	arrived := new(wire.Envelope)
	if err = errors.Join(err, codec.Unmarshal(frame, arrived)); err != nil {
		m.net.t.Fatal(err)
	}
	for _, to := range m.net.members {
		if (to.cfg.Incarnation == addr.Incarnation || to.cfg.ID+":1" == addr.Addr) && !m.net.lost(to, e) {
			m.net.inFlight = append(m.net.inFlight, func() { to.Receive(arrived) })
		}
	}
}

func (n *network) await(what string, done func() bool) {
	n.t.Helper()
	for limit := n.now + 10*ttl; !done(); n.now += time.Millisecond {
		if n.now > limit {
			n.t.Fatalf("still waiting for %s", what)
		}
		arriving := n.inFlight
		n.inFlight = nil
		for _, m := range n.members {
			m.Advance(n.now)
		}
		for _, deliver := range arriving {
			deliver()
		}
		for _, m := range n.members {
			for again := true; again; {
				again = m.Work(false)
			}
			m.Transmit()
			if m.NextCommit() != nil {
				m.Stored(false)
			}
		}
	}
}

// cutOff loses all that goes to or from a member.
func (n *network) cutOff(m *member) {
	n.lost = func(to *member, e *wire.Envelope) bool { return to == m || e.From.Incarnation == m.cfg.Incarnation }
}

type notebook struct{ m *member }

func (b notebook) Deliver(_ alg.Session, message []byte) {
	b.m.delivered = append(b.m.delivered, string(message))
}
func (b notebook) Receive(_ peer.Process, datagram []byte) { b.Deliver(0, datagram) }
func (b notebook) EndSession()                             { b.m.ended++ }

func (notebook) Install(*view.View, alg.Session)                         {}
func (notebook) Warning() time.Duration                                  { return 0 }
func (notebook) Candidacy() Candidacy                                    { return Candidacy{} }
func (notebook) Bulletin() []byte                                        { return nil }
func (notebook) HeardBulletin(peer.Incarnation, []byte, []wire.Sighting) {}
func (notebook) Review() bool                                            { return false }
func (notebook) Plan(*view.View)                                         {}
func (notebook) Tick(time.Duration)                                      {}
func (notebook) DiscardRecords()                                         {}

func TestMessagesArriveOnceAndInOrderThoughPacketsAreLost(t *testing.T) {
	n, a, b, _ := newNetwork(t)
	packets := 0
	n.lost = func(_ *member, e *wire.Envelope) bool {
		if e.Data != nil {
			packets++
		}
		return e.Data != nil && packets%3 == 0 && packets < 40
	}
	var want []string
	n.await("twenty messages", func() bool {
		if len(want) < 20 {
			want = append(want, fmt.Sprint(len(want)))
			a.Base().Post(b.Session(), []byte(want[len(want)-1]), link.Tag{})
		}
		return len(b.delivered) >= 20
	})
	if !slices.Equal(b.delivered, want) {
		t.Errorf("b got %q", b.delivered)
	}
}

func TestASessionEndsBeforeAViewDropsIt(t *testing.T) {
	n, a, _, c := newNetwork(t)
	session := c.Session()
	n.cutOff(c)
	n.await("a view without c", func() bool { return !a.View().Has(session) })
	if c.ended != 1 || a.ended != 0 {
		t.Errorf("c's service was told of %d ends, and a's of %d", c.ended, a.ended)
	}
	if c.Quorum() || c.Problem() == "" {
		t.Error("c does not say that it has no majority")
	}
}

func TestADatagramWaitsForItsSendersView(t *testing.T) {
	n, a, b, c := newNetwork(t)
	n.lost = func(to *member, e *wire.Envelope) bool { return to == b && (e.News != nil || e.Paxos != nil) }
	a.Admin(membership.AdminRequest{Kind: membership.Evict, ID: c.cfg.ID}, func(error) {})
	n.await("a to be ahead", func() bool { return a.View().Number > b.View().Number })
	a.Base().Broadcast([]byte("news"))
	n.await("c to get it", func() bool { return len(c.delivered) > 0 })
	if len(b.delivered) > 0 {
		t.Fatal("b handled it in an older view")
	}
	n.lost = func(*member, *wire.Envelope) bool { return false }
	n.await("b to get it", func() bool { return len(b.delivered) > 0 })
}

func TestARemovedMemberIsStopped(t *testing.T) {
	n, a, _, c := newNetwork(t)
	a.Admin(membership.AdminRequest{Kind: membership.Remove, ID: c.cfg.ID}, func(error) {})
	n.await("c to stop", func() bool { return c.stopped != nil })
	if !errors.Is(c.stopped, ErrRemoved) || !a.View().Confirmed() {
		t.Errorf("it stopped with %v, and the change is confirmed: %v", c.stopped, a.View().Confirmed())
	}
}

func TestALateHeartbeatDoesNotPutTheClustersTimeBack(t *testing.T) {
	n, a, _, _ := newNetwork(t)
	var late []wire.Envelope
	n.lost = func(to *member, e *wire.Envelope) bool {
		if to == a && (e.Ping != nil || e.Pong != nil) && n.now < ttl {
			late = append(late, *e)
		}
		return false
	}
	n.await("later heartbeats", func() bool { return n.now > 3*ttl })
	want := a.ClusterTime()
	for _, e := range late {
		if a.Receive(&e); a.ClusterTime() != want {
			t.Fatalf("the time went back by %v", want-a.ClusterTime())
		}
	}
	if len(late) == 0 {
		t.Error("no heartbeat was late")
	}
}
