package web_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/test/testcluster"
	"github.com/peerlock/peerlock/peerlockhttp"
	"github.com/peerlock/peerlock/peerlocktest"
)

func TestAMemberWhoseDiskHasFailedIsMarked(t *testing.T) {
	testcluster.EachBackend(t, func(c *testcluster.Cluster) {
		n := c.Found(3)
		n[2].Disk.Full.Store(true)
		client := c.Client("client", n[0]) // which every member writes down
		time.Sleep(time.Second)
		member := &site{T: c.T, handler: peerlockhttp.Handler(n[0].Node)}
		for _, s := range []*site{member, {T: c.T, handler: peerlockhttp.Handler(client.Node)}} {
			s.amber("Member "+n[2].ID+": it can't write to its disk", n[1].ID+" ● up", n[2].ID+" ● no vote")
			s.read("/status", 200, `"voting": false`, `"problem": "it can't write`)
		}
		n[2].Disk.Full.Store(false)
		time.Sleep(testcluster.Lapse)
		member.green()
	})
}

func TestAMemberThatKeepsCrashingIsMarked(t *testing.T) {
	simulate(t, func(s *site) {
		for range 3 {
			s.Restart(2)
			time.Sleep(10 * time.Second)
		}
		s.amber("Member node-2: it has crashed repeatedly")
		time.Sleep(time.Minute)
		s.green()
	})
}

func TestEveryReplicaIsListedAndASilentOneNamed(t *testing.T) {
	simulateFleet(t, func(s *site) {
		s.Client()
		hosts, others := s.split()
		for i := range 5 {
			text := s.on(i).green("Replicas 5 with a lease", "node-0", "node-1", "node-2", "node-3", "node-4",
				"Clients 1 with a lease client-5")
			s.lacks(text, "member-")
		}
		s.read("/", 200, "Replicas", fmt.Sprintf("node-%d member", hosts[0]))

		s.Isolate(others[0])
		id := fmt.Sprint("node-", others[0])
		for _, i := range []int{hosts[0], others[1]} {
			s.on(i).amber("Not answering: "+id+" The lists", "Replicas 5 with a lease "+id+" ○ silent")
		}
		s.on(others[0]).lacks(s.on(others[0]).read("/", 200, "incomplete"), "Ready.")
	}, peerlock.WithTTL(time.Minute))
}

func TestASilentReplicaThatRunsAMemberIsNamedOnce(t *testing.T) {
	for i := range 3 { // one of them is the hub of the survey
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			simulateFleet(t, func(s *site) {
				hosts, others := s.split()
				s.Isolate(hosts[i])
				id := fmt.Sprint("node-", hosts[i])
				text := s.on(others[0]).amber("Not answering: "+id+" The lists", "Members", id+" ○ silent",
					"Replicas", id+" member ○ silent")
				s.lacks(text, "member-")
			}, peerlock.WithTTL(time.Minute))
		})
	}
}

func TestTwoMembersAreAWarningUnlessTheyAreReplicas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		(&site{T: t, Cluster: peerlocktest.NewCluster(t, 2)}).on(0).amber("Two members", "add a third")
		(&site{T: t, Cluster: peerlocktest.NewFleet(t, 2)}).on(0).green()
	})
}

func TestAFailingRegistryIsAWarningOnEveryReplica(t *testing.T) {
	simulateFleet(t, func(s *site) {
		hosts, others := s.split()
		s.every(others[0], "report", time.Hour, s.work(0))
		s.hold(0, "x", "")
		time.Sleep(time.Second)
		s.IsolateRegistry()
		time.Sleep(10 * time.Second)
		s.on(hosts[0]).amber("Warning: the registry can't be used", "out of reach; locks end in at most 5", "x node-0")
		s.on(hosts[0]).read("/status", 200, `"warning": "the registry`)
		s.on(others[0]).read("/metrics", 200, "peerlock_warning 1")
		s.on(others[0]).amber(`says: the registry can't be used`, "locks end in at most 5",
			"The jobs' records can't be read", "out of reach", "as it last saw them", "report")
		time.Sleep(2 * time.Minute)
		s.promptly("Not ready: the registry can't be used")
		s.Heal()
		time.Sleep(2 * time.Minute)
		s.green()
	})
}

func TestAMembersWarningIsOnEveryPage(t *testing.T) {
	testcluster.Simulate(t, peerlock.Lin, func(c *testcluster.Cluster) {
		n := c.Grow(c.Found(3), "new")
		pageOf := func(n *testcluster.Node) *site {
			return &site{T: c.T, handler: peerlockhttp.Handler(n.Node)}
		}
		for _, member := range n[1:3] {
			member.List(n...).Roll()
		}
		n[0].List(n[:3]...).Roll()
		time.Sleep(time.Second)
		pageOf(n[0]).amber("Warning: the peer list no longer matches")
		pageOf(c.Client("client", n[1])).amber(fmt.Sprintf("Warning: %q says: the peer list", n[0].ID))
		n[0].List(n...).Roll()
		time.Sleep(time.Second)
		pageOf(n[1]).green()
	})
}
