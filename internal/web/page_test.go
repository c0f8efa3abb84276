package web_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/web"
	"github.com/peerlock/peerlock/peerlockhttp"
	"github.com/peerlock/peerlock/peerlocktest"
	"github.com/peerlock/peerlock/registry"
	"github.com/peerlock/peerlock/transport"
)

func TestThePageSaysWhyANameIsStuck(t *testing.T) {
	simulate(t, func(s *site) {
		s.lead(1, "mailer", "10.0.0.2:80")
		s.lead(2, "mailer", "10.0.0.3:80")
		s.hold(0, "old", "")
		time.Sleep(5 * time.Minute)
		s.read("/", 200, "Ready.", "Leader node-2", "node-0 ● up node-0:7400 32.7%",
			"Roles", "mailer node-1 (10.0.0.2:80)", "node-2 (10.0.0.3:80)", "Locks 1 held, 0 waiting")

		s.keep(s.Node(1).Semaphore("mailer", 5).Acquire(s.Context(), 3))
		token := s.hold(1, "ledger", "month end").Token()
		time.Sleep(time.Minute)
		s.queue(2, "ledger", "refund")
		time.Sleep(10 * time.Second)
		for range 6 {
			s.queue(0, "ledger", "")
		}
		time.Sleep(2 * time.Second)
		s.read("/", 200,
			"Longest wait: node-2 (refund) has waited 12 s for ledger, "+
				"which node-1 (month end) has held for 1 min 12 s.",
			"1 wait of up to 26 s", "Locks 3 held, 7 waiting",
			fmt.Sprintf("ledger node-1 (month end) token %d 1 min 12 s node-2 (refund) 12 s node-0 2 s", token),
			"and 3 more",
			"old node-0", "6 min 12 s", "mailer semaphore 3 of 5 node-1 weight 3")
	})
}

func TestThePlotForgets(t *testing.T) {
	simulate(t, func(s *site) {
		l := s.hold(1, "x", "")
		time.AfterFunc(3*time.Minute, func() { _ = l.Unlock() })
		s.hold(0, "x", "")
		time.Sleep(9 * time.Minute)
		s.read("/", 200, "1 wait of over 1 min 44 s")
		time.Sleep(time.Minute)
		s.lacks(s.read("/", 200), "wait of")
	})
}

// promptly is read for a page that a survey holds up.
func (s *site) promptly(phrases ...string) {
	s.Helper()
	start := time.Now()
	s.read("/", 200, phrases...)
	if time.Since(start) > 2*time.Second {
		s.Errorf("the page took %v", time.Since(start))
	}
}

func TestASilentNodeHidesOnlyItsOwnLocks(t *testing.T) {
	simulate(t, func(s *site) {
		s.hold(0, "here", "")
		s.hold(1, "there", "")
		s.hold(2, "silent", "")
		s.queue(1, "silent", "")
		s.Isolate(2)
		time.Sleep(time.Minute)
		s.promptly("Not answering: node-2", "incomplete:", "for silent, of which no holder is known",
			"at least 2 held", "silent none known node-1", "here node-0", "there node-1")
		s.read("/?name=other", 200, "can't tell whether any lock matches")
	}, peerlock.WithTTL(time.Hour))
}

func TestASilentClientIsNamed(t *testing.T) {
	simulate(t, func(s *site) {
		s.Client()
		s.Client()
		s.lacks(s.read("/", 200, "Ready.", "Clients", "client-3", "client-4"), "silent")
		s.Isolate(4)
		s.lacks(s.read("/", 200, "Clients", "client-4 ○ silent", "client-3"), "Ready.")
	}, peerlock.WithTTL(time.Hour))
}

func TestOnlyALongWaitIsAWarning(t *testing.T) {
	simulate(t, func(s *site) {
		s.hold(1, "x", "")
		s.queue(2, "x", "")
		time.Sleep(9 * time.Second)
		s.green("Longest wait: node-2 has waited 9 s")
		time.Sleep(time.Minute)
		s.amber("Longest wait")
	})
}

func TestABusyNameIsNoWarningAndHasOneHolder(t *testing.T) {
	simulate(t, func(s *site) {
		work := func(context.Context, int64) error { return s.work(time.Millisecond)() }
		for node := range 3 {
			n := s.Node(node)
			go func() {
				for s.Context().Err() == nil {
					_ = n.Do(s.Context(), "hot", work)
				}
			}()
		}
		for range 30 {
			time.Sleep(time.Millisecond) // so that the survey and a handover fall at the same instant
			s.lacks(s.green(), "2 held", "3 held")
		}
	})
}

func TestAFullSemaphore(t *testing.T) {
	simulate(t, func(s *site) {
		for i, weight := range []int{1, 1, 1, 1, 2, 4} {
			s.keep(s.Node(i%3).Semaphore("pool", 10).Acquire(s.Context(), weight))
		}
		go func() { _, _ = s.Node(1).Semaphore("pool", 10).Acquire(s.Context(), 7) }()
		time.Sleep(time.Second)
		s.green("pool semaphore 10 of 10", "and 2 more", "node-1 weight 7")
		s.lacks(s.read("/?name=pool", 200, "10 of 10", "weight 2", "weight 4", "weight 7"), "more")
		s.Isolate(2)
		s.read("/", 200, "pool semaphore at least 5 of 10")
	}, peerlock.WithTTL(time.Hour))
}

func TestAFilterShowsEveryHolderAndHowToEndItsHold(t *testing.T) {
	simulate(t, func(s *site) {
		var last *peerlock.Lock
		for range 6 {
			last = s.keep(s.Node(1).Semaphore("pool", 10).Acquire(s.Context(), 1))
		}
		s.read("/", 200, "6 of 10", "and 2 more", "peerlock revoke NAME TOKEN")
		s.lacks(s.read("/?name=poo", 200, fmt.Sprint("peerlock revoke pool ", last.Token())), "more")
		for name, word := range map[string]string{"it's $x": `'it'\''s $x'`, "-n": "-- -n", "a\nb": `'"a\nb"'`} {
			token := s.hold(0, name, "").Token()
			s.read("/?name="+url.QueryEscape(name), 200, fmt.Sprintf("peerlock revoke %s %d", word, token))
		}
	})
}

func TestAMemberIsDown(t *testing.T) {
	simulate(t, func(s *site) {
		s.Crash(2)
		time.Sleep(time.Minute)
		s.lacks(s.read("/", 200, "Not answering: node-2", "Leader node-1", "node-2 ○ silent"), "Ready.", "incomplete")
	})
}

func TestWithNoQuorumThePageHasTheNodesOwnCalls(t *testing.T) {
	simulate(t, func(s *site) {
		s.Isolate(0)
		time.Sleep(time.Minute)
		s.queue(0, "wanted", "checkout")
		s.promptly("Not ready: "+s.Node(0).Status().Problem, "incomplete",
			"No leader", "node-1 ○ silent", "wanted none known node-0 (checkout) 2 s")
	})
}

func TestAReplicaBeforeAndAfterItFindsItsCluster(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		node, err := peerlock.New(peerlock.WithID("web-1"), peerlock.WithRegistry(registry.Memory()),
			peerlock.WithTransport(transport.NewNetwork().Host("web-1")), peerlock.WithListen("web-1:7400"))
		check(t, err)
		t.Cleanup(func() { node.Close() })
		s := site{T: t, handler: peerlockhttp.Handler(node)}
		s.promptly("Not ready:", "has not found its cluster", "None is known.")
		check(t, node.Ready(t.Context()))
		s.read("/", 200, "Members", "Replica", "web-1 ● up web-1:7400", "Nothing is held or awaited.")
	})
}

func TestTheFilter(t *testing.T) {
	simulate(t, func(s *site) {
		for i := range 300 {
			s.hold(i%3, fmt.Sprint("Invoice/", 1000+i), "")
		}
		s.hold(1, "Invoice/1", "")
		s.hold(1, "raw\xff", "")
		s.lacks(s.read("/", 200, "302 held", "the first 200 of 302 names"), "raw")
		s.lacks(s.read("/?name=+invoice/1299%0A", 200, "Invoice/1299 node-2"), "Invoice/1000", "the first")
		s.read("/?name=Invoice/1", 200, "Invoice/1 node-1", "the first 200 of 301 names")
		s.read("/?name=nothing", 200, "No lock's name, label or node contains that.")
		s.hold(2, "x", "Nightly")
		s.queue(1, "x", "refund")
		for _, typed := range []string{"nightly", "REFUND"} {
			s.lacks(s.read("/?name="+typed, 200, "x node-2 (Nightly)"), "Invoice")
		}
		s.lacks(s.read("/?name=node-0", 200, "Invoice/1000 node-0"), "Invoice/1001")
		for _, typed := range []string{"w\xff", `w\xff`} {
			s.read("/?name="+url.QueryEscape(typed), 200, `"raw\xff" node-1`)
		}
	})
}

func TestHiddenNamesAreNowhere(t *testing.T) {
	simulate(t, func(s *site) {
		s.handler = web.Handler(s.Node(0), web.Config{})
		s.lead(0, "secret role", "secret address")
		s.hold(0, "secret name", "secret label")
		s.queue(1, "secret name", "secret reason")
		s.shards(0, "secret group", 2, func(context.Context, int) error { return errors.New("secret failure") })
		s.every(0, "secret job", time.Minute, func() error { return errors.New("secret error") })
		time.Sleep(time.Minute)
		s.read("/", 200, "--http-names", "Failing jobs: 1 job", "Shards with no owner: 1 group",
			"node-1 has waited 1 min 0 s for a hidden name", "Jobs", "Shards", "Roles")
		// The job's tries and pauses change the page, so the right guess counts only between two equal pages.
		page := func(guess string) string { return get(s.handler, "/?name="+guess).Body.String() }
		before, right, after := page("guess"), page("secret"), page("guess")
		for before != after {
			time.Sleep(time.Second)
			before, right, after = page("guess"), page("secret"), page("guess")
		}
		if right != before {
			s.Error("the filter tells a right guess from a wrong one")
		}
		for range 2 {
			for _, path := range []string{"/", "/?name=secret", "/livez", "/readyz", "/status", "/metrics"} {
				s.lacks(get(s.handler, path).Body.String(), "secret ")
			}
			s.Isolate(0)
			time.Sleep(time.Minute)
		}
	})
}

func TestReadersShareASurvey(t *testing.T) {
	simulate(t, func(s *site) {
		s.Isolate(2)
		cost := func(readers int) uint64 {
			before := s.Node(1).Status().Messages
			var group sync.WaitGroup
			for range readers {
				group.Go(func() { get(s.handler, "/") })
				time.Sleep(time.Millisecond)
			}
			group.Wait()
			return s.Node(1).Status().Messages - before
		}
		if one, many := cost(1), cost(50); one == 0 || many != one {
			s.Errorf("one reader cost another node %d messages, and 50 cost it %d", one, many)
		}
	}, peerlock.WithTTL(time.Hour))
}

func (s *site) holdMany(names int) {
	const batch = 5000
	for first := 0; first < names; first += batch {
		var some []string
		for i := range batch {
			some = append(some, fmt.Sprint("invoice/", first+i))
		}
		s.keep(s.Node(first/batch%3).LockAll(s.Context(), some...))
	}
}

func TestALargeSurveyIsReusedForAWhile(t *testing.T) {
	simulate(t, func(s *site) {
		s.holdMany(10_000)
		s.read("/", 200, "10,000 held")
		s.hold(0, "new", "")
		s.read("/?name=invoice/9999", 200, "10,000 held", "invoice/9999 node-1")
		time.Sleep(time.Second + time.Millisecond)
		s.read("/", 200, "10,001 held")
	}, peerlock.WithAlgorithm(peerlock.Centralized))
}

func BenchmarkThePageOf100000Locks(b *testing.B) {
	c := peerlocktest.NewCluster(b, 3, peerlock.WithTTL(time.Minute))
	for i := range 100_000 {
		l, err := c.Node(i%3).Lock(b.Context(), fmt.Sprint("invoice/", i))
		check(b, err)
		b.Cleanup(func() { _ = l.Unlock() })
	}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			page := get(peerlockhttp.Handler(c.Node(0)), "/").Body.String()
			if !strings.Contains(page, "100,000 held") {
				b.Fatal("the page is incomplete")
			}
			b.ReportMetric(float64(len(page)), "bytes")
		}
	})
	b.Run("filtered", func(b *testing.B) {
		h := peerlockhttp.Handler(c.Node(0))
		get(h, "/")
		for b.Loop() {
			get(h, "/?name=9999")
		}
	})
}
