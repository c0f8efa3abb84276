package peerlocktest_test

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/test/testnet"
	"github.com/peerlock/peerlock/peerlocktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const ttl = 5 * time.Second

func lock(t *testing.T, n *peerlock.Node) *peerlock.Lock {
	t.Helper()
	l, err := n.Lock(t.Context(), "x")
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestCrashIsPromptAndTellsNobody(t *testing.T) {
	for _, size := range []int{1, 3} {
		synctest.Test(t, func(t *testing.T) {
			c := peerlocktest.NewCluster(t, size)
			old, start := lock(t, c.Node(0)), time.Now()
			c.Crash(0)
			c.Crash(0)
			if took := time.Since(start); took != 0 || !errors.Is(old.Err(), peerlock.ErrClosed) {
				t.Errorf("of %d members, Crash took %v and left the lock with %v", size, took, old.Err())
			}
			_ = old.Unlock() // too late to reach anybody
			c.Restart(0)
			next := lock(t, c.Node(size-1))
			if took := time.Since(start); took < ttl/2 || next.Token() <= old.Token() {
				t.Errorf("of %d members, token %d followed %d after %v, before the lease had run out",
					size, next.Token(), old.Token(), took)
			}
		})
	}
}

func TestHealLetsAMemberBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := peerlocktest.NewCluster(t, 3)
		c.Isolate(1)
		if _, err := c.Node(1).TryLock(t.Context(), "x"); !errors.Is(err, peerlock.ErrNoQuorum) {
			t.Errorf("got %v, want ErrNoQuorum", err)
		}
		c.Heal()
		lock(t, c.Node(1))
	})
}

func TestAClientLocksAndCanBeCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := peerlocktest.NewCluster(t, 3, peerlock.WithSecret("a secret that is long enough for anybody"))
		client := c.Client(peerlock.WithTTL(time.Second))
		if s := client.Status(); !s.Client || !s.Ready || s.ID != "client-3" || s.TTL != time.Second {
			t.Errorf("the status is %+v", s)
		}
		old := lock(t, client)
		c.Isolate(3)
		if next := lock(t, c.Client()); !errors.Is(old.Err(), peerlock.ErrLost) || next.Token() <= old.Token() {
			t.Errorf("token %d followed %d, whose lock has the error %v", next.Token(), old.Token(), old.Err())
		}
	})
}

func TestTokensHaveTheirRealSizeAndTicksTheBubblesTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := peerlocktest.NewCluster(t, 3).Node(0)
		if token := lock(t, n).Token(); token < 1e18 {
			t.Errorf("the token is %d", token)
		}
		if tick, err := n.Tick(t.Context(), time.Hour); err != nil || !tick.Equal(time.Now().Truncate(time.Hour)) {
			t.Errorf("the tick is %v, %v", tick, err)
		}
	})
}

func TestInRealTime(t *testing.T) {
	c := peerlocktest.NewCluster(t, 3,
		peerlock.WithAlgorithm(peerlock.Centralized), peerlock.WithTTL(time.Second), peerlock.WithID("ignored"))
	if s := c.Node(2).Status(); s.ID != "node-2" || s.Algorithm != peerlock.Centralized || len(s.Members) != 3 {
		t.Errorf("the status is %+v", s)
	}
	old := lock(t, c.Node(0))
	c.Restart(0)
	if next := lock(t, c.Node(0)); old.Err() == nil || next.Token() <= old.Token() {
		t.Errorf("token %d followed %d, whose lock has the error %v", next.Token(), old.Token(), old.Err())
	}
}

func TestNeitherACrashNorTheEndLogsAnError(t *testing.T) {
	var log testnet.Log
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	for range 20 {
		synctest.Test(t, func(t *testing.T) {
			c := peerlocktest.NewCluster(t, 3, peerlock.WithLogger(logger))
			lock(t, c.Client())
			c.Restart(0)
			lock(t, peerlocktest.NewFleet(t, 4, peerlock.WithLogger(logger)).Node(3))
		})
	}
	if text := log.String(); text != "" {
		t.Errorf("the nodes logged:\n%s", text)
	}
}

// doomed is a test that is expected to fail.
type doomed struct {
	testing.TB
	message chan string
}

func (d doomed) Fatalf(format string, args ...any) {
	d.message <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestMisuseFailsTheTest(t *testing.T) {
	for want, misuse := range map[string]func(testing.TB){
		"at least 1 member":  func(t testing.TB) { peerlocktest.NewCluster(t, 0) },
		"numbered 0 to 2":    func(t testing.TB) { peerlocktest.NewCluster(t, 3).Node(3) },
		"too small to renew": func(t testing.TB) { peerlocktest.NewCluster(t, 3, peerlock.WithTTL(5)) },
		"Cluster.Client":     func(t testing.TB) { peerlocktest.NewCluster(t, 3, peerlock.AsClient()) },
		"NewFleet":           func(t testing.TB) { peerlocktest.NewCluster(t, 1).IsolateRegistry() },
		"name of a lock":     func(t testing.TB) { peerlocktest.NewCluster(t, 1).Lose("") },
		"is not ready":       func(t testing.TB) { peerlocktest.NewCluster(t, 1).Client(peerlock.WithID("node-0")) },
	} {
		synctest.Test(t, func(t *testing.T) {
			d := doomed{t, make(chan string)}
			go misuse(d)
			if got := <-d.message; !strings.Contains(got, want) {
				t.Errorf("got %q, want %q in it", got, want)
			}
		})
	}
}
