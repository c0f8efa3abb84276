package recipes_test

// Each recipe has a file to itself, with no test in it, so that the package's
// documentation shows the whole file. These are their tests, but for that of the SQL
// recipe, which needs a server and is in internal/test/sqltest.

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/test/testcluster"
	"github.com/peerlock/peerlock/peerlocktest"
)

// tryRecipe runs test on three members, in fake time.
func tryRecipe(t *testing.T, test func(*testing.T, *peerlocktest.Cluster)) {
	for _, a := range testcluster.Algorithms {
		t.Run(a.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, peerlocktest.NewCluster(t, 3, peerlock.WithAlgorithm(a))) })
		})
	}
}

func TestRecipeHTTPHandler(t *testing.T) {
	tryRecipe(t, func(t *testing.T, c *peerlocktest.Cluster) {
		pay := func(node int, order string, want int, during func(context.Context)) {
			t.Helper()
			r, w := httptest.NewRequest(http.MethodPost, "/", nil), httptest.NewRecorder()
			r.SetPathValue("order", order)
			perOrder(c.Node(node), func(ctx context.Context, _ string, _ int64) error {
				during(ctx)
				return nil
			})(w, r)
			if w.Code != want {
				t.Errorf("order %.10q on node %d: status %d, want %d", order, node, w.Code, want)
			}
		}
		never := func(context.Context) { t.Error("the work ran") }
		pay(0, "1", http.StatusNoContent, func(context.Context) {
			pay(1, "2", http.StatusNoContent, func(context.Context) {})
			pay(1, "1", http.StatusConflict, never)
		})
		pay(0, strings.Repeat("9", 2000), http.StatusBadRequest, never)
		pay(0, "1", http.StatusInternalServerError, func(ctx context.Context) {
			c.Isolate(0)
			<-ctx.Done()
		})
		pay(0, "1", http.StatusServiceUnavailable, never)
	})
}

// This one uses real time, since a follower forwards over a real socket.
func TestRecipeForwarding(t *testing.T) {
	c := peerlocktest.NewCluster(t, 3)
	hosts, done := make(map[string]string), make(chan string, 1)
	resign := make(map[string]context.CancelFunc)
	var workers sync.WaitGroup
	t.Cleanup(workers.Wait)
	for i := range 3 {
		id, mux := c.Node(i).Status().ID, http.NewServeMux()
		worker := &leaderWorker{c.Node(i).Role("worker"), make(chan string)}
		mux.Handle("POST /jobs/{job}", worker)
		server := httptest.NewServer(mux)
		defer server.Close()
		host := server.Listener.Addr().String()

		ctx, cancel := context.WithCancel(t.Context())
		hosts[id], resign[id] = host, cancel
		workers.Go(func() {
			_ = worker.run(ctx, host, func(context.Context, string, int64) { done <- id })
		})
	}
	defer http.DefaultClient.CloseIdleConnections()
	post := func(to string, header http.Header) int {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+hosts[to]+"/jobs/sweep", nil)
		if err != nil {
			t.Fatal(err)
		}
		r.Header = header
		reply, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		return reply.StatusCode
	}
	// A node that has yet to hear of a change forwards to the last leader, which refuses.
	leaderVia := func(id string) string {
		for limit := time.Now().Add(time.Minute); post(id, http.Header{}) != http.StatusAccepted; {
			if time.Now().After(limit) {
				t.Fatalf("no job got through %s", id)
			}
		}
		return <-done
	}
	first := leaderVia("node-0")
	for id := range hosts {
		if leader := leaderVia(id); leader != first {
			t.Errorf("a job for %s ran on %s, and not on %s", id, leader, first)
		}
	}
	resign[first]()
	if leaderVia(first) == first {
		t.Errorf("%s works on after it has resigned", first)
	}
	if status := post(first, http.Header{"Forwarded-To-Leader": {"1"}}); status != http.StatusServiceUnavailable {
		t.Errorf("a second hop got status %d", status)
	}
}

// TestRequestsReachTheOwnerWhileShardsMove has the replicas join and leave under a stream of requests.
func TestRequestsReachTheOwnerWhileShardsMove(t *testing.T) {
	c := peerlocktest.NewCluster(t, 3, peerlock.WithTTL(time.Minute))
	var (
		hosts   []string
		routers []*keyRouter
		runs    sync.WaitGroup
	)
	t.Cleanup(runs.Wait)
	for i := range 3 {
		k, mux := newKeyRouter(c.Node(i), "tenants", 6), http.NewServeMux()
		k.serve = func(held context.Context, w http.ResponseWriter, _ *http.Request, token int64) {
			fmt.Fprint(w, i, token, held.Err() == nil)
		}
		mux.Handle("/{key}", k)
		server := httptest.NewServer(mux)
		defer server.Close()
		hosts, routers = append(hosts, server.Listener.Addr().String()), append(routers, k)
	}
	defer http.DefaultClient.CloseIdleConnections()
	join := func(i int) (leave context.CancelFunc) {
		ctx, leave := context.WithCancel(t.Context())
		runs.Go(func() { _ = routers[i].run(ctx, hosts[i]) })
		return leave
	}
	tokens := make(map[int]int64)
	// untilServedBy asks every replica for every key, until exactly that many replicas serve them.
	untilServedBy := func(replicas int) {
		for servers := map[int]bool{}; len(servers) != replicas; {
			clear(servers)
			for i := range 60 {
				key := fmt.Sprint(i / 3)
				server, token := askRouter(t, "http://"+hosts[i%3]+"/"+key)
				shard := routers[0].shards.Of(key)
				if token < tokens[shard] {
					t.Fatalf("the key %s is served under the token %d after %d", key, token, tokens[shard])
				}
				servers[server], tokens[shard] = true, token
			}
		}
	}
	leave := join(0)
	untilServedBy(1)
	join(1)
	join(2)
	untilServedBy(3)
	leave()
	untilServedBy(2)
}

func askRouter(t *testing.T, url string) (server int, token int64) {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	testcluster.Must(t, err)
	reply, err := http.DefaultClient.Do(r)
	testcluster.Must(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	testcluster.Must(t, err)
	var held bool
	if _, err := fmt.Sscan(string(body), &server, &token, &held); err != nil || !held {
		t.Fatalf("%s answers %d %q", url, reply.StatusCode, body)
	}
	return server, token
}
