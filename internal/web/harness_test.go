package web_test

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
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

// simulateFleet is simulate for five replicas, of which two run no member.
func simulateFleet(t *testing.T, test func(*site), opts ...peerlock.Option) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := peerlocktest.NewFleet(t, 5, opts...)
		test(&site{t, c, peerlockhttp.Handler(c.Node(0))})
	})
}

// split returns the numbers of a fleet's replicas that run a member, and those of the rest.
func (s *site) split() (hosts, others []int) {
	members := s.Node(0).Status().Members
	for i := range 5 {
		if slices.ContainsFunc(members, func(m peerlock.Member) bool { return m.Host == fmt.Sprint("node-", i) }) {
			hosts = append(hosts, i)
		} else {
			others = append(others, i)
		}
	}
	return hosts, others
}

// on returns the site with the handler of another node.
func (s *site) on(node int) *site { return &site{s.T, s.Cluster, peerlockhttp.Handler(s.Node(node))} }

// every runs a job until the test ends.
func (s *site) every(node int, name string, period time.Duration, fn func() error) {
	n := s.Node(node)
	go func() { _ = n.Every(s.Context(), name, period, func(context.Context, time.Time) error { return fn() }) }()
}

// shards takes a node's share of a group until the test ends.
func (s *site) shards(node int, name string, count int, fn func(ctx context.Context, shard int) error) {
	group := s.Node(node).Shards(name, count)
	run := func(ctx context.Context, shard int, _ int64) error { return fn(ctx, shard) }
	go func() { _ = group.Run(s.Context(), run) }()
}

func untilStopped(ctx context.Context, _ int) error {
	<-ctx.Done()
	return nil
}

// work takes that long, unless the test ends first.
func (s *site) work(d time.Duration) func() error {
	return func() error {
		select {
		case <-time.After(d):
		case <-s.Context().Done():
		}
		return nil
	}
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
	inline  = regexp.MustCompile(`(?s)<style>.*</style>|</?(a|bdi|code|strong)\b[^>]*>`)
	warning = regexp.MustCompile(`class="((finding|state) (warn|bad)|long)`)
	tags    = regexp.MustCompile(`<[^>]*>`)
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

// green is read for a page that has no warning anywhere.
func (s *site) green(phrases ...string) string {
	s.Helper()
	if html := get(s.handler, "/").Body.String(); warning.MatchString(html) {
		s.Errorf("the page has %q: %s", warning.FindString(html), s.read("/", 200))
	}
	return s.read("/", 200, append([]string{"Ready."}, phrases...)...)
}

// amber is read for a page that is not green, although its node is ready.
func (s *site) amber(phrases ...string) string {
	s.Helper()
	text := s.read("/", 200, phrases...)
	s.lacks(text, "Ready.", "Not ready")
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
