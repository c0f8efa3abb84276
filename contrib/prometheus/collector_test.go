package peerlockprom_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/peerlock/peerlock"
	peerlockprom "github.com/peerlock/peerlock/contrib/prometheus"
	"github.com/peerlock/peerlock/peerlockhttp"
	"github.com/peerlock/peerlock/peerlocktest"
	"github.com/peerlock/peerlock/transport"
)

func register(node *peerlock.Node) *prometheus.Registry {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(peerlockprom.NewCollector(node))
	return registry
}

// scrape returns the page that Prometheus would get, which must have these lines.
func scrape(t *testing.T, registry *prometheus.Registry, lines ...string) string {
	t.Helper()
	reply := httptest.NewRecorder()
	request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(reply, request)
	page := reply.Body.String()
	for _, line := range lines {
		if !strings.Contains(page, "\npeerlock_"+line+"\n") {
			t.Fatalf("no line %q in:\n%s", line, page)
		}
	}
	if problems, err := promlint.New(reply.Body).Lint(); err != nil || len(problems) > 0 {
		t.Fatal(problems, err)
	}
	return page
}

func lock(t *testing.T, node *peerlock.Node) *peerlock.Lock {
	t.Helper()
	l, err := node.Lock(t.Context(), "secret-name")
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestWaitsAndHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := peerlocktest.NewCluster(t, 3)
		registry := register(cluster.Node(0))

		rival := lock(t, cluster.Node(1))
		time.AfterFunc(time.Second, func() {
			scrape(t, registry, "locks_waiting 1", "locks_held 0")
			_ = rival.Unlock()
		})
		held := lock(t, cluster.Node(0))
		// Each of the two nodes has a vote and a wide record.
		page := scrape(t, registry, "locks_held 1", "votes 4", "wait_seconds_count 1",
			`wait_seconds_bucket{le="0.4096"} 0`, `wait_seconds_bucket{le="1.6384"} 1`,
			`wait_seconds_bucket{le="6.5536"} 1`)
		if strings.Contains(page, "secret-name") || strings.Contains(page, "commit_seconds_count 0") {
			t.Errorf("a lock's name, or no commits, in:\n%s", page)
		}

		time.Sleep(2 * time.Minute)
		_ = held.Unlock()
		scrape(t, registry, "hold_seconds_sum 120",
			`hold_seconds_bucket{le="104.8576"} 0`, `hold_seconds_bucket{le="+Inf"} 1`)
	})
}

func TestJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := peerlocktest.NewCluster(t, 1).Node(0)
		registry, start := register(node), time.Now().Truncate(time.Hour).Add(time.Hour)
		time.Sleep(time.Until(start))
		// The last two would be one label, if what is not UTF-8 were merely quoted or replaced.
		for name, result := range map[string]error{"good": nil, "bad": io.EOF, "\xff": nil, `"\xff"`: nil} {
			go func() {
				_ = node.Every(t.Context(), name, time.Hour, func(context.Context, time.Time) error { return result })
			}()
		}
		time.Sleep(2 * time.Second)
		scrape(t, registry, "job_runs_total 5", "job_errors_total 2",
			`job_failures{name="bad"} 2`, `job_failures{name="good"} 0`,
			`job_last_success_timestamp_seconds{name="bad"} 0`,
			fmt.Sprintf(`job_last_success_timestamp_seconds{name="good"} %g`, float64(start.Unix())))
		time.Sleep(time.Hour)
		scrape(t, registry, `job_overdue_seconds{name="bad"} 2`, `job_overdue_seconds{name="good"} 0`)
	})
}

func TestShards(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := peerlocktest.NewCluster(t, 2)
		run := func(node int) {
			go func() {
				_ = cluster.Node(node).Shards("outbox", 6).Run(t.Context(), func(context.Context, int, int64) error {
					<-t.Context().Done() // it ignores its own
					return nil
				})
			}()
			time.Sleep(time.Minute)
		}
		run(0)
		run(1)
		run(1)
		scrape(t, register(cluster.Node(0)), `shards{group="outbox"} 6`, `shards_owned{group="outbox"} 2`,
			`shards_unowned{group="outbox"} 0`, `shards_stuck{group="outbox"} 4`)
		scrape(t, register(cluster.Node(1)), `shards{group="outbox"} 6`, `shards_owned{group="outbox"} 0`,
			`shards_unowned{group="outbox"} 4`, `shards_stuck{group="outbox"} 0`)
	})
}

func TestOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := peerlocktest.NewCluster(t, 3)
		leader, follower := register(cluster.Node(2)), register(cluster.Node(1))
		held := lock(t, cluster.Node(2))
		time.Sleep(time.Minute)
		scrape(t, leader, "ready 1", "is_leader 1", "locks_lost_total 0")
		scrape(t, follower, "has_leader 1", "is_leader 0", `member_up{member="node-2"} 1`)

		changes := cluster.Node(1).Status().LeaderChanges
		cluster.Isolate(2)
		time.Sleep(time.Minute)
		_ = held.Unlock()
		scrape(t, leader, "ready 0", "has_leader 0", "is_leader 0", "locks_lost_total 1")
		scrape(t, follower, "is_leader 1", fmt.Sprint("leader_changes_total ", changes+1),
			`member_up{member="node-0"} 1`, `member_up{member="node-2"} 0`)
	})
}

func TestTheHandlerWritesTheSame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := peerlocktest.NewCluster(t, 3)
		node := cluster.Node(0)
		rival := lock(t, cluster.Node(1))
		time.AfterFunc(time.Second, func() { _ = rival.Unlock() })
		held := lock(t, node)
		time.Sleep(time.Minute)
		synctest.Wait()

		want := scrape(t, register(node), "oldest_hold_seconds 60", "wait_timeouts_total 0", "deadlocks_total 0")
		reply := httptest.NewRecorder()
		peerlockhttp.Handler(node).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		got := reply.Body.String()
		if !slices.Equal(slices.Sorted(strings.Lines(got)), slices.Sorted(strings.Lines(want))) {
			t.Errorf("got:\n%s\nwant:\n%s", got, want)
		}
		if problems, err := promlint.New(reply.Body).Lint(); err != nil || len(problems) > 0 {
			t.Error(problems, err)
		}
		_ = held.Unlock()
	})
}

func TestRegisteredBeforeTheClusterExists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := transport.NewNetwork()
		start := func(opts ...peerlock.Option) *peerlock.Node {
			node, err := peerlock.New(append(opts, peerlock.WithPeers("a=a:1"))...)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { node.Close() })
			return node
		}
		client := start(peerlock.AsClient(), peerlock.WithTransport(network.Host("client")))
		registry := register(client)
		scrape(t, registry, "ready 0")

		start(peerlock.WithID("a"), peerlock.WithDataDir(t.TempDir()), peerlock.WithTransport(network.Host("a")))
		if err := client.Ready(t.Context()); err != nil {
			t.Fatal(err)
		}
		scrape(t, registry, "ready 1", `member_up{member="a"} 1`)
	})
}
