package web_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
)

func TestAnyPrefix(t *testing.T) {
	simulate(t, func(s *site) {
		h := s.handler
		mux := http.NewServeMux()
		mux.Handle("/", h)
		mux.Handle("/a/b/", h)
		mux.Handle("/app/status/", h)
		mux.Handle("GET /wild/{rest...}", h)
		mux.Handle("/cut/", http.StripPrefix("/cut", h))
		mux.Handle("/slash/", http.StripPrefix("/slash/", h))
		mux.Handle("/exact", h)
		mux.Handle("/bare", http.StripPrefix("/bare", h))
		for _, s.handler = range []http.Handler{mux, h} {
			for _, prefix := range []string{"", "/a/b", "/app/status", "/wild", "/cut", "/slash"} {
				s.read(prefix+"/", 200, "peerlock on node-0")
				s.read(prefix+"/status", 200, `"ready": true`)
				s.read(prefix+"/metrics", 200, "peerlock_ready 1")
				s.read(prefix+"/metrics/", 200, "peerlock_ready 1")
				s.read(prefix+"/healthz", 404, "/readyz")
				s.read(prefix+"/healthz/", 404, "/readyz")
				for _, probe := range []string{"/livez", "/readyz", "/readyz/"} {
					if got := s.read(prefix+probe, 200); got != "ok" {
						s.Errorf("%s%s: got %q", prefix, probe, got)
					}
				}
			}
		}
		s.read("/status/", 200, `"ready": true`)
		s.handler = mux
		for _, prefix := range []string{"", "/a/b", "/app/status", "/wild", "/cut", "/slash"} {
			s.read(prefix+"/status/", 200, `"ready": true`)
			s.read(prefix+"/redyz/", 404, "/readyz")
		}
		s.read("/exact", 200, "peerlock on node-0")
		s.read("/bare", 200, "peerlock on node-0")

		// Another router says nothing about its pattern.
		reply, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/debug/locks", nil)
		request.Header.Set("Accept", "text/html,*/*;q=0.8")
		h.ServeHTTP(reply, request)
		if !strings.Contains(reply.Body.String(), "<h1>") {
			s.Errorf("a browser got %q", reply.Body)
		}
	})
}

func TestItIsReadOnly(t *testing.T) {
	simulate(t, func(s *site) {
		for method, want := range map[string]int{"HEAD": 200, "POST": 405, "PUT": 405, "DELETE": 405} {
			reply := httptest.NewRecorder()
			s.handler.ServeHTTP(reply, httptest.NewRequest(method, "/", nil))
			if reply.Code != want {
				s.Errorf("%s: got %d, want %d", method, reply.Code, want)
			}
		}
	})
}

func TestProbesFollowTheNode(t *testing.T) {
	simulate(t, func(s *site) {
		s.read("/x/status", 200, `"ready": true`, `"algorithm": "lin"`, `"id": "node-2"`)
		s.Isolate(0)
		time.Sleep(time.Minute)
		s.read("/livez", 200, "ok")
		s.read("/readyz", 503, s.Node(0).Status().Problem)
		s.read("/status", 200, `"ready": false`, `"problem"`)
		check(s, s.Node(0).Close())
		s.read("/readyz", 503, "closed")
		s.read("/", 200, "Not ready: peerlock: the node is closed")
	})
}

func TestTimeoutsDeadlocksAndTheOldestHold(t *testing.T) {
	simulate(t, func(s *site) {
		s.lead(0, "a role, which is not a hold to worry about", "")
		s.read("/metrics", 200, "wait_timeouts_total 0", "deadlocks_total 0", "oldest_hold_seconds 0 ")
		first := s.hold(0, "first", "")
		ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
		defer cancel()
		if _, err := s.Node(0).Lock(ctx, "first"); !errors.Is(err, context.DeadlineExceeded) {
			s.Fatal(err)
		}
		ctx, cancel = context.WithCancel(s.Context())
		time.AfterFunc(time.Second, cancel)
		if _, err := s.Node(0).Lock(ctx, "first"); !errors.Is(err, context.Canceled) {
			s.Fatal(err)
		}
		if _, err := s.Node(0).Lock(first.Context(), "first"); !errors.Is(err, peerlock.ErrDeadlock) {
			s.Fatal(err)
		}
		second := s.hold(0, "second", "")
		time.Sleep(time.Second / 2)
		s.read("/metrics", 200, "wait_timeouts_total 1", "deadlocks_total 1", "oldest_hold_seconds 61.5")
		check(s, first.Unlock())
		s.read("/metrics", 200, "oldest_hold_seconds 0.5 ")
		check(s, second.Unlock())
		s.read("/metrics", 200, "oldest_hold_seconds 0 ")
	})
}

// The codec's module has an adapter for net/rpc, which we don't call.
func TestTheLibraryDoesNotImportHTTP(t *testing.T) {
	t.Parallel()
	const importers = `{{range .Imports}}{{if eq . "net/http"}}{{$.ImportPath}}{{end}}{{end}}`
	for pkg, want := range map[string]bool{"": false, "/peerlockhttp": true} {
		path := "github.com/peerlock/peerlock" + pkg
		out, err := exec.Command("go", "list", "-deps", "-f", importers, path).Output()
		check(t, err)
		got := slices.DeleteFunc(strings.Fields(string(out)), func(p string) bool { return p == "net/rpc" })
		if len(got) > 0 != want {
			t.Errorf("under peerlock%s, net/http is imported by %v", pkg, got)
		}
	}
}
