package contract

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
	"github.com/peerlock/peerlock/registry"
	"github.com/peerlock/peerlock/store"
)

func onFleet(t *testing.T, test func(*Fleet), opts ...peerlock.Option) {
	Simulate(t, peerlock.Lin, func(c *Cluster) { test(c.Fleet()) }, opts...)
}

func TestNewSaysWhatIsWrongWithARegistrysOptions(t *testing.T) {
	r := peerlock.WithRegistry(registry.Memory())
	for want, opts := range map[string][]peerlock.Option{
		"WithRegistry and WithPeers":          {r, peerlock.WithPeers("a=localhost:1")},
		"leave out WithDataDir":               {r, peerlock.WithDataDir(t.TempDir())},
		"and WithStore":                       {r, peerlock.WithStore(store.NewMemory())},
		"the registry is nil":                 {peerlock.WithRegistry(nil)},
		"only members can lock":               {r, peerlock.WithAlgorithm(peerlock.RicartAgrawala)},
		"lin or centralized":                  {r, peerlock.WithAlgorithm(peerlock.TokenRing)},
		"give WithRegistryLease 500ms to":     {r, peerlock.WithRegistryLease(15)},
		"WithAdvertise needs":                 {r, peerlock.WithAdvertise("0.0.0.0:7400")},
		"give WithListen host:port":           {r, peerlock.WithListen("7400")},
		"give WithRegistryGrace 0, or":        {r, peerlock.WithRegistryGrace(60)},
		"shorter than 16 bytes":               {r, peerlock.WithSecret("short")},
		"apply only with WithRegistry":        {peerlock.WithAdvertise("a:1")},
		"WithRegistryLease and WithAdvertise": {peerlock.WithRegistryLease(time.Minute)},
	} {
		Says(t, ErrOf(peerlock.New(opts...)), want)
	}
}

func TestAReplicaNamesMissingRights(t *testing.T) {
	onFleet(t, func(f *Fleet) {
		f.Registry.ReadOnly.Store(true)
		r := f.Launch()
		r.NotReady("registry", "permission denied")
		if writes := f.Registry.Writes.Load(); writes > 100 {
			t.Errorf("it tried %d writes", writes)
		}
		f.AwaitLog(r.Node, "permission denied")
		f.Registry.ReadOnly.Store(false)
		r.AwaitReady()
	})
}

func TestARecordOfANewerFormatIsLeftUntouched(t *testing.T) {
	onFleet(t, func(f *Fleet) {
		f.Registry.Put(recordKey, `{"format":99}`)
		before, r := f.Registry.Backup(), f.Launch()
		f.Pass(2 * RegistryLease)
		r.NotReady("newer format 99", "upgrade")
		r.Stop()
		Equal(t, "untouched", maps.Equal(f.Registry.Backup(), before), true)
	})
}

func TestAReplicaWhoseSettingsDifferStops(t *testing.T) {
	onFleet(t, func(f *Fleet) {
		first := f.Scale(1, peerlock.WithElection(peerlock.ChangRoberts))[0]
		Equal(t, "the election", f.Scale(1)[0].Status().Election, peerlock.ChangRoberts)
		for want, opt := range map[string]peerlock.Option{
			"WithAlgorithm": peerlock.WithAlgorithm(peerlock.Centralized),
			"WithElection":  peerlock.WithElection(peerlock.Bully),
			"WithReplicas":  peerlock.WithReplicas(1),
		} {
			err := f.Launch(opt).Ready(f.Ctx)
			Is(t, err, peerlock.ErrClosed)
			Says(t, err, want, "differs")
		}
		f.Touch("x", first.Node)
	})
}

func TestAnAdvertisedAddressThatNobodyReachesIsNamed(t *testing.T) {
	wrong := peerlock.WithAdvertise("nowhere:7400")
	onFleet(t, func(f *Fleet) {
		f.Scale(1, wrong)
		f.Launch().NotReady("nowhere:7400", "WithAdvertise")
	})
	onFleet(t, func(f *Fleet) {
		good, bad := f.Scale(2), f.Launch(wrong)
		bad.NotReady("can't reach this replica", "nowhere:7400", "WithAdvertise")
		f.AwaitLog(bad.Node, "set the address with WithAdvertise")
		good[0].Crash()
		f.Spread(good[1:])
		f.Touch("x", bad.Node)
	})
}

// A firewall drops the packets, so the verdict takes longer than joining does.
func TestAReplicaIsReadyOnlyOnceItsPortIsOpen(t *testing.T) {
	onFleet(t, func(f *Fleet) {
		host := f.Scale(1)[0]
		f.Net.Forward("gateway:7400", "wall:1")
		f.Net.Memory.Cut(host.Host, "wall")
		walled := f.Launch(peerlock.WithAdvertise("gateway:7400"))
		f.Touch("x", walled.Node)
		Says(f, walled.Ready(f.After(TTL/4)), "waiting for another replica")
		Says(f, walled.Ready(f.After(TTL)), "gateway:7400", "open that port")
		f.Net.Forward("gateway:7400", f.Net.Listeners()[walled.Addr])
		f.OK(walled.Ready(f.After(TTL)))
		f.AwaitLog(walled.Node, "now reach this replica")
	})
}

func TestAClientOfARegistryOnlyReadsIt(t *testing.T) {
	onFleet(t, func(f *Fleet) {
		client := f.Launch(peerlock.AsClient())
		client.NotReady("without AsClient")
		Equal(t, "writes", f.Registry.Writes.Load(), 0)
		Equal(t, "listeners", len(f.Net.Listeners()), 0)
		r := f.Scale(1)
		f.Touch("x", client.Node)
		f.Spread(r)
		Equal(t, "a client", client.Status().Client, true)
		Equal(t, "a replica is a client", r[0].Status().Client, false)
	})
}

func TestAPlainClientJoinsThroughAnyReplicaAndFollowsTheMembers(t *testing.T) {
	EachFleet(t, func(f *Fleet) {
		all := f.Scale(4)
		hosts, others := f.Spread(all)
		for _, r := range all {
			c := f.Client("through-"+r.ID, r.Node)
			Says(f, c.AddMember(f.Ctx, "d", "d:7400"), "start or stop a replica")
			Says(f, r.RemoveMember(f.Ctx, r.Status().Members[0].ID), "start or stop a replica")
			Equal(f, "the hosts", slices.Equal(c.Status().Members, r.Status().Members), true)
			c.Stop()
		}
		client := f.Client("client", others[0].Node)
		b := standBy(f, Replica{Node: client})
		holders, err := all[0].Holders(f.Ctx, "held by client")
		f.OK(err)
		Equal(f, "the holder", holders[0].ID, "client")

		green := f.Scale(4)
		stopAll(f, slices.Concat(hosts, others), 0)
		hosts, _ = f.Spread(green)
		f.Pass(time.Second)
		b.stalledAtMost(time.Second)

		hosts[0].CutOff()
		f.Eventually("the client follows the change", func() bool {
			members := client.Status().Members
			unfit := func(m peerlock.Member) bool { return !m.Up || m.Host == hosts[0].ID }
			return len(members) == 3 && !slices.ContainsFunc(members, unfit)
		})
	}, peerlock.WithSecret("a secret that they all share"))
}

func TestReplicasWorkUnderEveryElection(t *testing.T) {
	EachElection(t, func(c *Cluster) {
		f := c.Fleet()
		all := f.Scale(3)
		f.Touch("x", Nodes(all...)...)
		f.Pass(TTL)
		Equal(c, "the leader while none stands", all[0].Status().Leader, all[2].ID)
		all[1].Stand(nil).Win()
		f.Agree(all[1].Node, Nodes(all...)...)
		leader, err := all[0].Leader(f.Ctx)
		f.OK(err)
		Equal(c, "the leader", leader.ID, all[1].ID)
	})
}
