package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// A script is a settled world in which a test arranges one interleaving. The
// world's own checks apply throughout.
type script struct {
	*World
	t *testing.T
}

func newScript(t *testing.T, algorithm string, members int) (script, []*Node) {
	return newScriptFor(t, Config{Members: members, Settings: view.Settings{Algorithm: algorithm}})
}

func newScriptFor(t *testing.T, cfg Config) (script, []*Node) {
	s := script{New(cfg), t}
	t.Cleanup(func() {
		if s.Err() != nil {
			t.Error(s.Err())
		}
	})
	s.Settle()
	s.Run(2 * s.TTL) // past the promises that members assume at their start
	return s, s.Nodes[:cfg.Members:cfg.Members]
}

func (s script) expect(what string, ok bool) {
	s.t.Helper()
	if !ok {
		s.t.Fatalf("expected: %s\n%s", what, s.describe())
	}
}

func (s script) await(what string, cond func() bool) {
	s.t.Helper()
	s.expect(what, s.Until(3*s.TTL, cond))
}

func (s script) client() *Node {
	n := s.NewClient()
	s.Settle()
	return n
}

func (s script) hold(n *Node, name string) *Call {
	s.t.Helper()
	c := n.Lock(name)
	s.await(n.ID+" holds "+name, c.Held)
	return c
}

// lockMany locks enough names for every coordinator to own some.
func (s script) lockMany(n *Node) []*Call { return s.lockNames(n, 24, s.TTL/16) }

// lockNames asks for that many names, and lets wait pass.
func (s script) lockNames(n *Node, names int, wait time.Duration) (calls []*Call) {
	for i := range names {
		calls = append(calls, n.Lock(fmt.Sprint("name", i)))
	}
	s.Run(wait)
	return calls
}

func (s script) expectHeld(calls []*Call, held bool) {
	s.t.Helper()
	for _, c := range calls {
		s.expect(fmt.Sprintf("%s holds %s: %v", c.proc.node.ID, c.call.Name, held), c.Held() == held)
	}
}

// spare starts a member that waits to be added.
func (s script) spare() *Node {
	n := s.NewMember()
	n.Start()
	return n
}

func (s script) admin(by *Node, kind membership.AdminKind, target *Node) {
	s.t.Helper()
	o := by.Admin(kind, target)
	s.await("the order about "+target.ID+" succeeds", func() bool { return o.Done && o.Err == nil })
}

// drop loses the envelopes that match.
func (s script) drop(match func(from, to *Node, e *wire.Envelope) bool) {
	s.Intercept = func(from, to *Node, e *wire.Envelope) time.Duration {
		if match(from, to, e) {
			return Drop
		}
		return 0
	}
}

// between reports whether e carries a link's packet from a to b, even by a relay.
func between(e *wire.Envelope, a, b *Node) bool {
	return e.Data != nil && a.proc != nil && b.proc != nil && e.Data.Packet.From == a.proc.Session() &&
		e.Data.To == b.proc.incarnation
}

func (s script) sever(a, b *Node) {
	s.Cut(a, b)
	s.Cut(b, a)
}
