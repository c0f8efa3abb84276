package hostile

import (
	"slices"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/codec"
	"github.com/peerlock/peerlock/internal/core"
	"github.com/peerlock/peerlock/internal/group"
)

const (
	ttl        = time.Second
	clockRange = 64 // so small that a few locks need a new view
)

// A cluster is whole machines on a faultless network. Unlike the simulator's, it
// takes envelopes from outside. Each is encoded and decoded as the driver does it.
type cluster struct {
	t        *testing.T
	machines []*machine
	now      group.Time
	inFlight []frame
	encoder  codec.Encoder[group.Envelope]
	decoder  codec.Decoder[group.Envelope]
}

type frame struct {
	to   *machine
	data []byte
}

type machine struct {
	*core.Machine
	group.Config
	cluster *cluster
	leader  core.Leader
}

// newCluster starts the members a, b and c, then the clients d and e.
func newCluster(t *testing.T, settings group.Settings) *cluster {
	c := &cluster{t: t}
	seeds := []group.Member{{ID: "a", Addr: "a"}, {ID: "b", Addr: "b"}, {ID: "c", Addr: "c"}}
	for i, id := range []string{"a", "b", "c", "d", "e"} {
		m := &machine{cluster: c, Config: group.Config{ID: id, Run: uint64(i+1) << 40, TTL: ttl, Seeds: seeds, Settings: settings, Range: clockRange}}
		if i < len(seeds) {
			m.Disk = uint64(100 + i)
		}
		var err error
		m.Machine, err = core.New(m.Config, m, nil)
		must(t, err)
		c.machines = append(c.machines, m)
	}
	c.await("the start", func() bool {
		return !slices.ContainsFunc(c.machines, func(m *machine) bool { return !m.Group.Ready() || m.leader.ID != "c" })
	})
	return c
}

func (m *machine) Keep([]string)               {}
func (m *machine) LeaderChanged(l core.Leader) { m.leader = l }

func (m *machine) Send(to group.Address, e *group.Envelope) {
	c := m.cluster
	data, err := c.encoder.Encode(e)
	must(c.t, err) // the driver would stop the node
	for _, peer := range c.machines {
		if peer.Run == to.Run || to.Run == 0 && peer.Disk != 0 && peer.ID == to.Addr {
			c.inFlight = append(c.inFlight, frame{peer, slices.Clone(data)})
		}
	}
}

func (m *machine) step(event func()) {
	m.Advance(m.cluster.now)
	event()
	for m.Settle(); m.Behind() || m.CommitReady(); m.Settle() {
		if m.TakeCommit() != nil {
			m.Committed()
		}
	}
	m.Group.Transmit()
	if err := m.Stopped(); err != nil {
		m.cluster.t.Fatalf("%s stopped: %v", m.ID, err)
	}
}

// settle delivers frames until there are none. No time passes.
func (c *cluster) settle() {
	for i := 0; i < len(c.inFlight); i++ {
		if i == 100_000 {
			c.t.Fatal("messages go round for ever")
		}
		var e group.Envelope
		f := c.inFlight[i]
		must(c.t, c.decoder.Decode(f.data, &e))
		f.to.step(func() { f.to.Group.Receive(&e) })
	}
	c.inFlight = nil
}

func (c *cluster) tick() {
	c.now += ttl / 50
	for _, m := range c.machines {
		if m.Group.Wake() <= c.now {
			m.step(func() {})
		}
	}
	c.settle()
}

func (c *cluster) await(what string, done func() bool) {
	c.t.Helper()
	limit := c.now + 20*ttl
	for c.settle(); !done(); c.tick() {
		if c.now > limit {
			c.t.Fatalf("still waiting for %s", what)
		}
	}
}

// A call records what becomes of a wish for a lock.
type call struct {
	core.Call
	token int64
	err   error
}

func (c *call) Granted(token int64) { c.token = token }
func (c *call) Failed(err error)    { c.err = err }
func (c *call) granted() bool       { return c.token != 0 }

func (m *machine) lock(name string) *call {
	c := &call{}
	c.Call = core.Call{Name: name, Caller: c}
	m.step(func() { m.Lock(&c.Call) })
	return c
}

func (m *machine) unlock(c *call) { m.step(func() { m.Unlock(&c.Call) }) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
