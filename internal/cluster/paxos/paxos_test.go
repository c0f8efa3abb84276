package paxos

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
)

const tick = time.Millisecond

// A cluster is the participants of one instance, with a network and stores that do
// nothing until the test says so.
type cluster struct {
	now      peer.Time
	quorum   Quorum
	members  []*member
	inFlight []parcel
	chosen   []int
}

type member struct {
	*Participant[int]
	peer.Process
	stored, saving Acceptor[int]
	saves, synced  int
	mark           int // is added to what it has accepted
}

type parcel struct {
	from peer.Process
	to   *member
	*Message[int]
}

// ranked reaches everyone, and has that many voters before it.
type ranked int

func (ranked) Reaches(peer.StoreID) bool       { return true }
func (ranked) Reachable(peer.Incarnation) bool { return true }
func (r ranked) Rank(peer.Voters) int          { return int(r) }

func newCluster(size int) (*cluster, []*member) {
	c := &cluster{now: tick}
	for i := range size {
		m := &member{Process: peer.Process{Incarnation: peer.Incarnation(i+1) << 32, Store: peer.StoreID(i + 1)}}
		c.members, c.quorum.Acceptors = append(c.members, m), append(c.quorum.Acceptors, m.Store)
		c.restart(m)
	}
	return c, c.members
}

// restart loses all that has not been synced.
func (c *cluster) restart(m *member) {
	send := func(msg *Message[int], match func(*member) bool) {
		for _, to := range c.members {
			if match(to) {
				c.inFlight = append(c.inFlight, parcel{m.Process, to, msg})
			}
		}
	}
	m.Incarnation++
	m.saving = m.stored
	last := 0
	m.Participant = New(Config[int]{
		Self: m.Incarnation, MaxResend: 4 * tick, Peers: ranked(m.Store - 1),
		Send: func(to peer.Incarnation, msg *Message[int]) {
			send(msg, func(m *member) bool { return m.Incarnation == to })
		},
		Broadcast: func(to peer.Voters, msg *Message[int]) {
			send(msg, func(m *member) bool { return to.Has(m.Store) })
		},
		Save: func(a *Acceptor[int]) func() bool {
			ticket := m.saves + 1
			m.saving, m.saves = *a, ticket
			return func() bool { return m.synced >= ticket }
		},
		Mark: func(v *int) *int { marked := *v + m.mark; return &marked },
		Chosen: func(v *int) {
			if *v != last { // each further acceptance says it again
				last, c.chosen = *v, append(c.chosen, *v)
			}
		},
	}, m.stored)
	m.Begin(1, c.quorum.Acceptors, 0, tick)
}

func (m *member) sync() {
	m.stored, m.synced = m.saving, m.saves
	m.SendSaved()
}

// offer has m propose the number of its store, if its turn has come.
func (c *cluster) offer(m *member) {
	m.Propose(c.now, c.quorum, func() bool { return true }, func() *int { v := int(m.Store); return &v })
}

// propose waits for m's turn.
func (c *cluster) propose(m *member) {
	for c.offer(m); m.Wake() != 0; c.offer(m) {
		c.now = m.Wake()
	}
}

// run delivers and stores until all is quiet. It loses the messages that don't pass.
func (c *cluster) run(pass func(parcel) bool) {
	for ; len(c.inFlight) > 0; c.inFlight = c.inFlight[1:] {
		if p := c.inFlight[0]; pass(p) {
			p.to.Receive(c.now, p.from, p.Message)
			p.to.sync()
		}
	}
}

func among(members ...*member) func(parcel) bool {
	return func(p parcel) bool { return slices.Contains(members, p.to) }
}

func (c *cluster) expectChosen(t *testing.T, want ...int) {
	t.Helper()
	if !slices.Equal(c.chosen, want) {
		t.Fatalf("chose %v, want %v", c.chosen, want)
	}
}

func TestOnlyAMajorityChooses(t *testing.T) {
	c, m := newCluster(4)
	c.propose(m[0])
	for range 3 { // repeated answers count once
		c.run(among(m[:2]...))
		c.inFlight = append(c.inFlight, parcel{m[0].Process, m[1], m[0].attempt.request})
	}
	c.expectChosen(t)
	c.now += tick
	m[0].Retry(c.now)
	c.run(among(m[:3]...))
	c.expectChosen(t, 1)
}

func TestAUnanimousQuorumNeedsAll(t *testing.T) {
	c, m := newCluster(3)
	c.quorum.Unanimous = true
	c.propose(m[0])
	c.run(among(m[:2]...))
	c.expectChosen(t)
	c.now += tick
	m[0].Retry(c.now)
	c.run(among(m...))
	c.expectChosen(t, 1)
}

func TestAChosenValueOutlastsARestartOfAll(t *testing.T) {
	c, m := newCluster(3)
	c.propose(m[0])
	c.run(among(m[0], m[1]))
	for _, m := range m {
		c.restart(m)
	}
	c.propose(m[2])
	c.run(among(m[1], m[2]))
	c.expectChosen(t, 1, 1)
}

func TestTheValueOfTheHighestBallotIsAdopted(t *testing.T) {
	c, m := newCluster(3)
	for _, proposer := range m[:2] { // each is the only one to accept its value
		c.propose(proposer)
		c.run(func(p parcel) bool { return p.to == proposer || p.to == m[2] && p.Phase == Prepare })
	}
	c.propose(m[2])
	c.run(among(m...))
	c.expectChosen(t, 2)
}

func TestAnAnswerWaitsForTheStore(t *testing.T) {
	c, m := newCluster(2)
	for range 2 * maxUnsent {
		m[1].Receive(c.now, m[0].Process, &Message[int]{
			Phase: Prepare, Instance: 1, Ballot: Ballot{1, m[0].Incarnation},
		})
	}
	if len(c.inFlight) != 0 {
		t.Fatal("it answered before it had saved")
	}
	if m[1].sync(); len(c.inFlight) != maxUnsent || m[1].saves != 1 {
		t.Fatalf("%d answers and %d saves", len(c.inFlight), m[1].saves)
	}
}

func TestProposersTakeTurnsByRank(t *testing.T) {
	c, m := newCluster(3)
	for _, m := range m {
		c.offer(m)
	}
	if m[0].Wake() != 0 || m[1].Wake() <= c.now || m[2].Wake() <= m[1].Wake() {
		t.Fatalf("the turns come at %v, %v and %v", m[0].Wake(), m[1].Wake(), m[2].Wake())
	}
	c.run(among(m...))
	c.expectChosen(t, 1)
}

// Its rival is in reach, and has stopped proposing.
func TestAHighBallotAloneIsNoReasonToWaitLong(t *testing.T) {
	c, m := newCluster(3)
	for range 20 {
		c.propose(m[0])
		c.run(among(m[1]))
		m[0].Abandon()
	}
	start := c.now
	c.propose(m[1])
	if waited := c.now - start; waited != 4*tick {
		t.Errorf("it waited %v", waited)
	}
	c.run(among(m...))
	c.expectChosen(t, 2)
}

func TestEachCollisionDoublesTheWait(t *testing.T) {
	c, m := newCluster(3)
	c.propose(m[0])
	for collisions := 1; collisions <= 5; collisions++ {
		m[0].Receive(c.now, m[1].Process, &Message[int]{Phase: Rejected, Ballot: Ballot{uint64(2 * collisions), 1}})
		start := c.now
		if c.propose(m[0]); c.now-start != tick<<collisions {
			t.Fatalf("after %d collisions it waited %v", collisions, c.now-start)
		}
	}
}

func TestOneValueIsChosenWhateverGoesWrong(t *testing.T) {
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 0))
		c, members := newCluster(2 + r.IntN(4))
		for range 600 {
			switch m, n := members[r.IntN(len(members))], r.IntN(40); {
			case n == 0:
				c.restart(m)
			case n < 3:
				c.propose(m)
			case n < 5:
				c.now += tick
				m.Retry(c.now)
			case n < 15:
				m.sync()
			case len(c.inFlight) > 0:
				i := r.IntN(len(c.inFlight))
				p := c.inFlight[i]
				if r.IntN(8) > 0 { // otherwise it is repeated
					c.inFlight = slices.Delete(c.inFlight, i, i+1)
				}
				if r.IntN(4) > 0 { // otherwise it is lost
					p.to.Receive(c.now, p.from, p.Message)
				}
			}
		}
		// Left alone, a proposer needs one attempt to learn the highest ballot and one to win.
		c.run(among())
		c.restart(members[0])
		before := len(c.chosen)
		for range 2 {
			c.propose(members[0])
			c.run(among(members...))
		}
		if len(c.chosen) == before || slices.Min(c.chosen) != slices.Max(c.chosen) {
			t.Fatalf("seed %d chose %v, and then %v in the calm", seed, c.chosen[:before], c.chosen[before:])
		}
	}
}

func TestALaterAttemptInheritsAMark(t *testing.T) {
	c, m := newCluster(3)
	m[0].mark = 100
	c.propose(m[0])
	c.run(func(p parcel) bool { return p.Phase != Accepted })
	c.propose(m[1])
	c.run(among(m[1:]...))
	c.expectChosen(t, 101)
}
