package contract

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

// Only replicas that use TCP generate a secret, so these tests run in real time. Their TTL outlasts any pause.
type tcpFleet struct {
	*Cluster
	registry *Registry
}

func onTCPFleet(t *testing.T, test func(tcpFleet)) {
	OverTCP(t, peerlock.Lin, func(c *Cluster) {
		f := tcpFleet{c, NewRegistry()}
		// This is what a cluster leaves that has closed, and spares the wait for an empty registry.
		f.registry.Put(recordKey, `{"format":2,"generation":"1","ended":true}`)
		test(f)
	})
}

func (f tcpFleet) start(opts ...peerlock.Option) *peerlock.Node {
	log := slog.New(slog.NewTextHandler(f.Output(), nil))
	n, err := peerlock.New(append(opts, peerlock.WithLogger(log), peerlock.WithTTL(time.Minute))...)
	f.OK(err)
	f.Cleanup(func() { f.OK(n.Close()) })
	return n
}

func (f tcpFleet) replica(opts ...peerlock.Option) *peerlock.Node {
	n := f.start(append(opts, peerlock.WithRegistry(f.registry.Access()), peerlock.WithListen("127.0.0.1:0"))...)
	f.OK(n.Ready(f.Ctx))
	return n
}

// client starts one that has only the address of a replica.
func (f tcpFleet) client(of *peerlock.Node, opts ...peerlock.Option) *peerlock.Node {
	return f.start(append(opts, peerlock.AsClient(), peerlock.WithPeers(of.Status().Members[0].Addr))...)
}

func (f tcpFleet) expectRefused(n *peerlock.Node) {
	f.Eventually("it is refused", func() bool { return strings.Contains(n.Status().Problem, "authentication failed") })
	f.OK(n.Close())
}

func TestReplicasOverTCPAreSecureWithNoFurtherOption(t *testing.T) {
	onTCPFleet(t, func(f tcpFleet) {
		old := f.replica()
		first, err := old.Lock(f.Ctx, "x")
		f.OK(err)
		next := f.replica()
		Is(t, ErrOf(next.TryLock(f.Ctx, "x")), peerlock.ErrLocked)
		f.OK(first.Unlock())

		secret := f.registry.Value("secret")
		Equal(t, "a renewal has the secret", strings.Contains(f.registry.Value(recordKey), secret), false)
		f.expectRefused(f.client(old))
		second, err := f.client(old, peerlock.WithSecret(secret)).Lock(f.Ctx, "x")
		f.OK(err)

		f.OK(old.Close())
		Is(t, ErrOf(next.TryLock(f.Ctx, "x")), peerlock.ErrLocked)
		f.OK(second.Unlock())
		Equal(t, "the token has risen", second.Token() > first.Token(), true)
	})
}

func TestTheGeneratedSecretChangesWithoutDowntime(t *testing.T) {
	onTCPFleet(t, func(f tcpFleet) {
		first, reader := f.replica(), f.replica(peerlock.AsClient())
		held, err := reader.Lock(f.Ctx, "x")
		f.OK(err)
		for _, value := range []string{"", " a secret of the operator's\n"} {
			old := f.registry.Value("secret")
			f.registry.Put("secret", value)
			next := f.replica()
			Is(t, ErrOf(next.TryLock(f.Ctx, "x")), peerlock.ErrLocked)
			f.OK(first.Close()) // so that the holder must connect again
			first = next

			f.expectRefused(f.client(first, peerlock.WithSecret(old)))
			client := f.client(first, peerlock.WithSecret(f.registry.Value("secret")))
			Is(t, ErrOf(client.TryLock(f.Ctx, "x")), peerlock.ErrLocked)
			f.OK(client.Close())
		}
		f.OK(held.Unlock())
	})
}

func TestAClusterThatIsFoundedOnACopyHasItsOwnSecret(t *testing.T) {
	onTCPFleet(t, func(f tcpFleet) {
		quick := []peerlock.Option{peerlock.WithRegistryLease(time.Second / 2), peerlock.WithRegistryGrace(0)}
		original := f.replica(quick...)
		copied := f.registry.Copy()
		f.OK(original.Close())

		// The copy's replica finds nobody, and has no proof of what has become of them.
		record := strings.ReplaceAll(copied.Value(recordKey), `"network":"`, `"network":"another `)
		copied.Put(recordKey, record)
		f.start(peerlock.WithRegistry(copied.Access()), peerlock.WithListen("127.0.0.1:0"))
		f.Eventually("the secrets differ", func() bool { return copied.Value("secret") != f.registry.Value("secret") })
	})
}
