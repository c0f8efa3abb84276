package mesh

import (
	"context"
	"net"
	"net/netip"
	"testing"

	"github.com/peerlock/peerlock/transport"
)

func TestADetourLeadsOnlyToTheNodeThatIsSought(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		ip, cfg := netip.MustParseAddr("192.0.2.2"), w.config(2)
		cfg.Transport = w.Host(ip.String())
		moved, squatter := start(t, cfg), w.start(3)
		n := w.start(1, "h3:1", "192.0.2.9:1")
		equal(t, "the IP address of a host that has none", n.RemoteIP(3), netip.Addr{})

		n.Detour("h3:1", 4, ip)
		n.Detour("192.0.2.9:1", 2, ip)
		n.Detour("unkept:1", 2, ip)
		pass(timeout)
		equal(t, "the IP address of a stranger", n.RemoteIP(2), netip.Addr{})

		n.Detour("h3:1", 2, ip)
		pass(timeout)
		equal(t, "the IP address", n.RemoteIP(2), ip)
		n.SendTo("h3:1", []byte("moved"))
		equal(t, "by the detour", <-moved.frames, "1:moved")

		equal(t, "Close", moved.Close(), nil)
		pass(timeout)
		n.SendTo("h3:1", []byte("named"))
		equal(t, "by the name", <-squatter.frames, "1:named")
	})
}

// Members may see one peer at different IP addresses, and always tell of them in the same order.
func TestAWrongGuessDoesNotKeepTheRightOneFromBeingTried(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		wrong, right, cfg := netip.MustParseAddr("192.0.2.7"), netip.MustParseAddr("192.0.2.2"), w.config(2)
		cfg.Transport = w.Host(right.String())
		moved, n := start(t, cfg), w.start(1, "h2:1")
		w.Cut("h1", wrong.String())

		n.Detour("h2:1", 2, wrong)
		n.Detour("h2:1", 2, right)
		pass(timeout / 4)
		equal(t, "the IP address", n.RemoteIP(2), right)
		n.SendTo("h2:1", []byte("moved"))
		equal(t, "by the detour", <-moved.frames, "1:moved")
	})
}

// A nameChecker dials only for the sake of one listed address, as one that checks certificates does.
type nameChecker struct {
	transport.Transport
	listed string
}

func (c nameChecker) Dial(ctx context.Context, addr string) (net.Conn, error) {
	if transport.ListedAddr(ctx, addr) != c.listed {
		return nil, transport.ErrAuth
	}
	return c.Transport.Dial(ctx, addr)
}

func TestADetourTellsTheTransportWhichNameToCheck(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		ip, theirs, own := netip.MustParseAddr("192.0.2.2"), w.config(2), w.config(1)
		theirs.Transport, own.Transport = w.Host(ip.String()), nameChecker{own.Transport, "h2:1"}
		start(t, theirs)
		n := start(t, own, "h2:1")

		n.Detour("h2:1", 2, ip)
		pass(timeout)
		equal(t, "the IP address", n.RemoteIP(2), ip)
	})
}
