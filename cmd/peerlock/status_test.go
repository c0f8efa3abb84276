//go:build unix

package main

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/test/testproc"
	"github.com/peerlock/peerlock/registry"
)

func TestStatusCallsReplicasReplicas(t *testing.T) {
	t.Parallel()
	shared, addrs := registry.Memory(), testproc.Addrs(t, 4)
	var replicas []*peerlock.Node
	for i, addr := range addrs {
		node, err := peerlock.New(peerlock.WithRegistry(shared), peerlock.WithID(fmt.Sprint("web-", i)),
			peerlock.WithListen(addr), peerlock.WithSecret(testSecret), peerlock.WithTTL(2*time.Second),
			peerlock.WithRegistryLease(5*time.Second), peerlock.WithLogger(slog.New(slog.DiscardHandler)))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { node.Close() })
		replicas = append(replicas, node)
	}
	testproc.Eventually(t, "three members", func() bool {
		s := replicas[3].Status()
		return s.Ready && len(s.Members) == 3
	})
	u := newUser(t).with("PEERLOCK_PEERS="+strings.Join(addrs, ","), "PEERLOCK_SECRET="+testSecret,
		"PEERLOCK_CONNECT_TIMEOUT=1m")
	u.hold(untilInputEnds, "--id", "backup", "x")

	table := u.ok("status")
	wantRows(t, table, "ALGORITHM ELECTION COORDINATORS VIEW", `web-\d 127.0.0.1:\d+ yes yes (yes|no)`,
		"REPLICA TTL MEMBER LEADER", `web-\d 2s no (yes|no)`, `web-\d 2s (yes|no) yes`, "CLIENT TTL\nbackup 5s")
	if strings.Contains(table, "member-") {
		t.Errorf("members go by IDs that users have never seen:\n%s", table)
	}
	for _, c := range ask[statusReport](u, "status").Clients {
		if c.Replica != strings.HasPrefix(c.ID, "web-") {
			t.Errorf("in JSON a client is %+v", c)
		}
	}
}
