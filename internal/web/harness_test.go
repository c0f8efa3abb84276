package web_test

import (
	"context"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/peerlockhttp"
	"github.com/peerlock/peerlock/peerlocktest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A site is three members in fake time, and the handler of the first.
type site struct {
	*testing.T
	*peerlocktest.Cluster
	handler http.Handler
}

func simulate(t *testing.T, test func(*site), opts ...peerlock.Option) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := peerlocktest.NewCluster(t, 3, opts...)
		test(&site{t, c, peerlockhttp.Handler(c.Node(0))})
	})
}

// hold takes a lock until the test ends.
func (s *site) hold(node int, name, label string) *peerlock.Lock {
	s.Helper()
	return s.keep(s.Node(node).Lock(peerlock.Label(s.Context(), label), name))
}

func (s *site) keep(l *peerlock.Lock, err error) *peerlock.Lock {
	s.Helper()
	check(s, err)
	s.Cleanup(func() { _ = l.Unlock() })
	return l
}

// queue waits for a lock until the test ends.
func (s *site) queue(node int, name, label string) {
	n := s.Node(node)
	go func() {
		_ = n.Do(peerlock.Label(s.Context(), label), name, func(context.Context, int64) error { return nil })
	}()
	time.Sleep(time.Millisecond)
}

// lead stands for a role until the test ends.
func (s *site) lead(node int, name, label string) {
	role := s.Node(node).Role(name)
	go func() {
		_ = role.Lead(peerlock.Label(s.Context(), label), func(ctx context.Context, _ int64) error {
			<-ctx.Done()
			return nil
		})
	}()
	time.Sleep(100 * time.Millisecond)
}

func get(h http.Handler, target string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	h.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, target, nil))
	return reply
}

var (
	inline = regexp.MustCompile(`(?s)<style>.*</style>|</?(a|bdi|code|strong)\b[^>]*>`)
	tags   = regexp.MustCompile(`<[^>]*>`)
)

// read returns the words of a reply, which must have that status and these phrases in this order.
func (s *site) read(target string, status int, phrases ...string) string {
	s.Helper()
	reply := get(s.handler, target)
	text := reply.Body.String()
	if strings.HasPrefix(reply.Header().Get("Content-Type"), "text/html") {
		text = html.UnescapeString(tags.ReplaceAllString(inline.ReplaceAllString(text, ""), " "))
	}
	text = strings.Join(strings.Fields(text), " ")
	if reply.Code != status {
		s.Fatalf("%s: got %d, want %d: %s", target, reply.Code, status, text)
	}
	rest := text
	for _, phrase := range phrases {
		var found bool
		_, rest, found = strings.Cut(rest, phrase)
		if !found {
			s.Fatalf("%s: %q is missing or out of order in: %s", target, phrase, text)
		}
	}
	return text
}

func (s *site) lacks(text string, phrases ...string) {
	s.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			s.Errorf("%q should not be in: %s", phrase, text)
		}
	}
}
