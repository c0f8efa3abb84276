package link

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
)

const (
	sender, receiver alg.Session = 1, 2

	tick        = 100 * time.Millisecond
	timeout     = 3 * tick
	goal        = 600 * time.Millisecond
	burst       = 10_000
	packetSize  = 256
	messageSize = 100
)

// A path joins a sender to a receiver, in steps of a millisecond. Messages are numbers.
type path struct {
	t    *testing.T
	now  time.Duration
	ends map[alg.Session]*Links[int]

	rate    int                                         // in the sender's direction, in bytes a second; 0 for no limit
	fate    func(*Packet[int]) (delays []time.Duration) // of each copy that arrives
	emptyAt time.Duration
	transit []arrival

	posted, delivered int
	copies, probes    int           // of messages, and empty urgent packets
	longestQueue      time.Duration // that a heartbeat would have met
	stuck             bool
}

type arrival struct {
	at time.Duration
	Packet[int]
}

func delayed(d time.Duration) func(*Packet[int]) []time.Duration {
	return func(*Packet[int]) []time.Duration { return []time.Duration{d} }
}

func lost(*Packet[int]) []time.Duration { return nil }

func newPath(t *testing.T, rate int, delay time.Duration) *path {
	p := &path{t: t, rate: rate, fate: delayed(delay)}
	cfg := Config[int]{
		PacketSize: packetSize, Size: func(*int) int { return messageSize },
		Lookup: func(s alg.Session) (Peer, bool) {
			return Peer{
				Session: s, Process: peer.Process{Incarnation: peer.Incarnation(s)}, Timeout: timeout,
				Patience: time.Minute, Delay: goal, Burst: burst,
			}, true
		},
		Reachable: func(peer.Incarnation) bool { return true },
		Relays:    func() []peer.Incarnation { return nil },
		Send:      p.send,
		Stuck:     func(alg.Session) { p.stuck = true },
		Deliver: func(_ alg.Session, m int) {
			if m != p.delivered {
				t.Fatalf("got message %d, want %d", m, p.delivered)
			}
			p.delivered++
		},
	}
	p.ends = map[alg.Session]*Links[int]{sender: New(cfg, sender), receiver: New(cfg, receiver)}
	return p
}

func (p *path) send(_ peer.Incarnation, _ Peer, packet *Packet[int], _ bool) {
	leaves := p.now
	if p.copies += len(packet.Messages); packet.Urgent && len(packet.Messages) == 0 {
		p.probes++
	}
	if p.rate != 0 && packet.From == sender {
		p.emptyAt = max(p.emptyAt,
			p.now) + time.Duration(overhead+messageSize*len(packet.Messages))*time.Second/time.Duration(p.rate)
		leaves, p.longestQueue = p.emptyAt, max(p.longestQueue, p.emptyAt-p.now)
	}
	for _, delay := range p.fate(packet) {
		a := arrival{leaves + delay, *packet}
		a.Messages = slices.Clone(a.Messages)
		p.transit = append(p.transit, a)
	}
	slices.SortStableFunc(p.transit, func(a, b arrival) int { return cmp.Compare(a.at, b.at) })
}

func (p *path) post(count int) {
	for range count {
		p.ends[sender].Post(p.now, receiver, p.posted, Tag{})
		p.posted++
	}
	p.ends[sender].Transmit(p.now, 1)
}

func (p *path) run(d time.Duration) {
	for end := p.now + d; p.now < end; {
		p.now += time.Millisecond
		for len(p.transit) > 0 && p.transit[0].at <= p.now {
			a := p.transit[0]
			p.transit = p.transit[1:]
			p.ends[a.To].Receive(p.now, peer.Incarnation(a.From), &a.Packet)
		}
		for _, s := range []alg.Session{sender, receiver} {
			if p.now%tick == 0 {
				p.ends[s].Retry(p.now)
			}
			p.ends[s].Transmit(p.now, 1)
		}
	}
}

// drain runs until all is delivered, which must be within limit.
func (p *path) drain(limit time.Duration) {
	p.t.Helper()
	for end := p.now + limit; p.delivered < p.posted; p.run(time.Millisecond) {
		if p.now >= end {
			p.t.Fatalf("%d of %d messages arrived in %v", p.delivered, p.posted, limit)
		}
	}
}

func (p *path) expectCopies(most int) {
	p.t.Helper()
	if p.copies > most {
		p.t.Errorf("%d messages were sent as %d, want at most %d", p.posted, p.copies, most)
	}
}

func TestMessagesArriveOnceAndInOrderWhateverBecomesOfPackets(t *testing.T) {
	for seed := range uint64(20) {
		r, p := rand.New(rand.NewPCG(seed, 1)), newPath(t, 0, 0)
		p.fate = func(*Packet[int]) (delays []time.Duration) {
			for range []int{0, 1, 1, 1, 2}[r.IntN(5)] {
				delays = append(delays, time.Duration(r.IntN(40))*time.Millisecond)
			}
			return delays
		}
		for range 30 {
			p.post(r.IntN(200))
			if p.run(time.Duration(r.IntN(200)) * time.Millisecond); r.IntN(10) == 0 {
				p.ends[sender].Reconnected(peer.Incarnation(receiver))
			}
		}
		p.drain(2 * time.Minute)
	}
}

func TestASlowPathIsKeptBusyWithAShortQueueAndNoRepeats(t *testing.T) {
	for _, rate := range []int{20_000, 125_000, 1_000_000} {
		p := newPath(t, rate, 10*time.Millisecond)
		p.post(10 * rate / messageSize)
		p.drain(10500 * time.Millisecond)
		if p.expectCopies(p.posted); p.longestQueue > 2*goal {
			t.Errorf("at %d bytes a second the queue reached %v", rate, p.longestQueue)
		}
	}
}

func TestAFastPathReachesTheFullWindowHoweverLong(t *testing.T) {
	for _, delay := range []time.Duration{time.Millisecond, goal / 8, goal} {
		p := newPath(t, 0, time.Millisecond)
		p.post(1)
		p.run(time.Second)
		p.fate = delayed(delay) // so what it has measured is out of date
		p.post(1 << 17)
		p.run(40 * delay)
		before := p.delivered
		if p.run(20 * delay); p.delivered-before < 9*window*packetSize {
			t.Errorf("with a delay of %v, ten round trips carried %d messages", delay, p.delivered-before)
		}
		p.expectCopies(p.posted)
	}
}

func TestAnIdleLinkForgetsItsWindow(t *testing.T) {
	p := newPath(t, 0, time.Millisecond)
	p.post(40 * packetSize)
	p.drain(time.Second)
	p.run(time.Second)
	p.copies = 0
	p.post(10_000)
	p.expectCopies(burst / messageSize)
}

func TestAStalledStreamGetsOnlyProbesAndEverFewer(t *testing.T) {
	const stall = 12 * time.Second
	p := newPath(t, 0, stall)
	p.post(10)
	p.drain(stall)
	if p.expectCopies(10); p.probes == 0 || p.probes > int(stall/(2*goal))+2 {
		t.Errorf("it sent %d probes", p.probes)
	}
}

func TestALostLastPacketIsMendedAfterOneTimeout(t *testing.T) {
	p := newPath(t, 0, 0)
	p.fate = lost
	p.post(1)
	p.fate = delayed(time.Millisecond)
	p.drain(timeout + 3*time.Millisecond)
}

func TestAGapIsMendedAtOnceAndOnce(t *testing.T) {
	p := newPath(t, 0, 0)
	p.fate = lost
	p.post(1)
	p.fate = delayed(10 * time.Millisecond)
	for range 5 {
		p.post(1)
		p.run(time.Millisecond)
	}
	p.drain(30 * time.Millisecond)
	p.run(time.Second)
	p.expectCopies(2 * p.posted)
}

func TestANewConnectionResendsAtOnce(t *testing.T) {
	p := newPath(t, 0, 0)
	p.fate = lost
	p.post(10)
	p.fate = delayed(time.Millisecond)
	p.ends[sender].Reconnected(peer.Incarnation(receiver))
	p.drain(2 * time.Millisecond)
}

func TestAPeerThatTakesNothingIsReportedAfterItsPatience(t *testing.T) {
	p := newPath(t, 0, 0)
	p.fate = lost
	p.post(1)
	if p.run(time.Minute); p.stuck {
		t.Error("it was reported early")
	}
	if p.run(2*goal + tick); !p.stuck {
		t.Error("it was not reported")
	}
}
