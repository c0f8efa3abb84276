package contract

import (
	"io"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

const (
	oldSecret = "the old secret, of enough bytes"
	newSecret = "the new secret, of enough bytes"
)

func TestANodeWhoseSettingsDifferIsRefused(t *testing.T) {
	for option, odd := range map[string]peerlock.Option{
		"WithAlgorithm":    peerlock.WithAlgorithm(peerlock.TokenRing),
		"WithElection":     peerlock.WithElection(peerlock.Ring),
		"WithReplicas":     peerlock.WithReplicas(5),
		"WithVirtualNodes": peerlock.WithVirtualNodes(5),
	} {
		t.Run(option+" at founding", func(t *testing.T) {
			Simulate(t, peerlock.Lin, func(c *Cluster) {
				n := c.Plan("a", "b")
				n[0].Start()
				n[1].With(odd).Start()
				for _, member := range n {
					member.NotReady(option, "differs")
				}
			}, peerlock.WithReplicas(3))
		})
		t.Run(option+" later", func(t *testing.T) {
			Simulate(t, peerlock.Lin, func(c *Cluster) {
				n := c.Found(3)
				held := n[0].Hold(Write, "x")
				Says(c, n[2].With(odd).TryStart(), option, "stored cluster")
				Says(c, n[2].Wipe().Start().Ready(c.After(3*TTL)), option, "differs")
				client := c.NewNode("client").List(n[0]).With(odd)
				client.Client = true
				Says(c, client.Start().Ready(c.After(3*TTL)), option, "differs")
				c.OK(held.Unlock())
			}, peerlock.WithReplicas(3))
		})
	}
}

func TestFoundersWhoseListsDifferAreTold(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Plan("a", "b", "c")
		n[0].Start()
		n[1].Start()
		n[2].List(n[1:]...).Start()
		for _, member := range n {
			member.NotReady("WithPeers", "differs")
		}
	})
}

func TestAWrongSecretIsNamed(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(3)
		held := n[0].Hold(Write, "x")
		n[2].With(peerlock.WithSecret(newSecret)).Start().NotReady("the same secret")
		c.AwaitLog(n[2], "secret")
		n[2].With(peerlock.WithSecret(oldSecret+"\n", "")).Start().AwaitReady() // as from a file and an unset variable
		c.OK(held.Unlock())
	}, peerlock.WithSecret(oldSecret))
}

func TestRollingChangesCostNoLock(t *testing.T) {
	for name, steps := range map[string][]peerlock.Option{
		"secret": {
			peerlock.WithSecret(oldSecret), peerlock.WithSecret(oldSecret, newSecret),
			peerlock.WithSecret(newSecret, oldSecret), peerlock.WithSecret(newSecret),
		},
		"TTL": {peerlock.WithTTL(TTL), peerlock.WithTTL(5 * TTL), peerlock.WithTTL(500 * time.Millisecond)},
	} {
		t.Run(name, func(t *testing.T) {
			EachBackend(t, func(c *Cluster) {
				n := c.Found(3)
				for _, step := range steps[1:] {
					for i, member := range n {
						// Each of the others holds a lock while this one restarts.
						a, b := n[(i+1)%3].Hold(Write, "a"), n[(i+2)%3].Hold(Write, "b")
						member.With(step).Roll()
						c.Pass(Lapse)
						member.Refused("a")
						c.OK(a.Unlock())
						c.OK(b.Unlock())
					}
				}
			}, steps[0])
		})
	}
}

func TestEachNodesLocksLastItsOwnTTL(t *testing.T) {
	EachBackend(t, func(c *Cluster) {
		n := c.Plan("patient", "b", "c")
		n[0].With(peerlock.WithTTL(5 * TTL))
		held := c.StartAll(n)[0].Hold(Write, "x")
		w := n[1].Queue(Write, "x")
		n[0].Isolate()
		c.Pass(3 * TTL)
		c.OK(held.Err())
		c.Within(2*TTL+Lapse, func() { w.Get() })
	})
}

func TestAnotherProtocolVersionIsNamed(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Plan("a", "b")
		l, err := c.Net.Host(n[1].Host).Listen(n[1].Addr)
		c.OK(err)
		defer l.Close()
		c.Tasks.Go(func() {
			for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
				// A hello of version 4, from "b", with no body. The node hangs up on it.
				c.Tasks.Go(func() { _, _ = conn.Write([]byte("peerlock\x00\x04\x01\x00b")) })
				_, _ = io.Copy(io.Discard, conn)
				conn.Close()
			}
		})
		const versions = "speaks version 4 and this node version 3"
		n[0].Start().NotReady(`peer "b" `+versions, "the same protocol")
		c.AwaitLog(n[0], `msg="a connection was refused"`)
		c.AwaitLog(n[0], versions)
	})
}

func TestNamesOfAlgorithmsAndElections(t *testing.T) {
	for _, b := range Algorithms {
		var back peerlock.Algorithm
		text, err := b.MarshalText()
		Must(t, err)
		Must(t, back.UnmarshalText(text))
		Equal(t, "the algorithm", back, b)
	}
	for _, e := range Elections {
		var back peerlock.Election
		text, err := e.MarshalText()
		Must(t, err)
		Must(t, back.UnmarshalText(text))
		Equal(t, "the election", back, e)
	}
	var a peerlock.Algorithm
	spellings := map[string]peerlock.Algorithm{
		" LIN\n":          peerlock.Lin,
		"Centralised":     peerlock.Centralized,
		"Ricart–Agrawala": peerlock.RicartAgrawala,
		"token_ring":      peerlock.TokenRing,
		"Token Ring":      peerlock.TokenRing,
	}
	for text, want := range spellings {
		Must(t, a.UnmarshalText([]byte(text)))
		Equal(t, text, a, want)
	}
	Says(t, a.UnmarshalText([]byte("raft")), `"raft"`, "lin, centralized")
	Says(t, new(peerlock.Election).UnmarshalText(nil), "bully, ring")

	// So the harness leaves none out.
	Says(t, ErrOf(peerlock.Algorithm(len(Algorithms)).MarshalText()), "unknown algorithm")
	Says(t, ErrOf(peerlock.Election(len(Elections)).MarshalText()), "unknown election")
}
