package contract

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
	"github.com/peerlock/peerlock/registry"
)

// inProcess runs a test in fake time, on a node of each algorithm that has just been started.
func inProcess(t *testing.T, test func(*testing.T, *peerlock.Node)) {
	for _, a := range Algorithms {
		t.Run(a.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(t, open(t, peerlock.InProcess(), peerlock.WithID("dev"), peerlock.WithAlgorithm(a),
					peerlock.WithLogger(slog.New(slog.DiscardHandler))))
			})
		})
	}
}

func TestInProcessLocksAtOnce(t *testing.T) {
	inProcess(t, func(t *testing.T, n *peerlock.Node) {
		start := time.Now()
		l, err := n.TryLock(t.Context(), "x")
		Must(t, err)
		if took := time.Since(start); took > 25*time.Millisecond || l.Token() < 1e18 {
			t.Errorf("the first lock took %v, and has the token %d", took, l.Token())
		}
		Is(t, ErrOf(n.TryRLock(t.Context(), "x")), peerlock.ErrLocked)
		time.Sleep(time.Minute)
		Must(t, l.Unlock())
	})
}

func TestInProcessHasEveryCall(t *testing.T) {
	inProcess(t, func(t *testing.T, n *peerlock.Node) {
		ctx := t.Context()
		all, err := n.LockAll(ctx, "a", "b")
		Must(t, err)
		Is(t, ErrOf(n.RLock(all.Context(), "b")), peerlock.ErrDeadlock)
		holders, err := n.Holders(ctx, "a")
		Must(t, err)
		Must(t, n.Revoke(ctx, "a", holders[0].Token))
		Is(t, all.Unlock(), peerlock.ErrLost)

		permits, err := n.Semaphore("pool", 3).Acquire(ctx, 2)
		Must(t, err)
		Is(t, ErrOf(n.Semaphore("pool", 3).TryAcquire(ctx, 2)), peerlock.ErrLocked)
		Must(t, n.Evict(ctx, "dev"))
		Is(t, permits.Unlock(), peerlock.ErrLost)

		for _, office := range []interface {
			Lead(context.Context, func(context.Context, int64) error) error
			Leader(context.Context) (peerlock.Leader, error)
		}{n, n.Role("mailer")} {
			Must(t, office.Lead(ctx, func(ctx context.Context, term int64) error {
				leader, err := office.Leader(ctx)
				Equal(t, "the leader's term", leader.Term, term)
				return err
			}))
		}

		for _, want := range []bool{true, false} {
			ran, err := n.Once(ctx, "schema", 1, func(context.Context, int64) error { return nil })
			Must(t, err)
			Equal(t, "ran", ran, want)
		}
		Must(t, n.Forget(ctx, "schema"))
		untilRun, ran := context.WithCancel(ctx)
		defer ran()
		err = n.Every(untilRun, "report", time.Second, func(context.Context, time.Time) error { ran(); return nil })
		Is(t, err, context.Canceled)

		Says(t, n.AddMember(ctx, "b", "127.0.0.1:7400"), "InProcess")
		Says(t, n.RemoveMember(ctx, "dev"), `can't remove "dev"`)
		Must(t, n.Ready(ctx))
	})
}

func TestInProcessHasShardsAndHandsOver(t *testing.T) {
	inProcess(t, func(t *testing.T, n *peerlock.Node) {
		ctx := t.Context()
		untilRun, ran := context.WithCancel(ctx)
		defer ran()
		hourly := func(after time.Time) time.Time { return after.Truncate(time.Hour).Add(time.Hour) }
		Is(t, n.Schedule(untilRun, "report", hourly, func(context.Context, time.Time) error { ran(); return nil }),
			context.Canceled)
		jobs, err := n.Jobs(ctx)
		Must(t, err)
		Equal(t, "jobs", len(jobs), 1)

		outbox, stopped := n.Shards("outbox", 4), make(chan error)
		go func() {
			stopped <- outbox.Run(ctx, func(ctx context.Context, _ int, _ int64) error { <-ctx.Done(); return nil })
		}()
		owner, err := outbox.Owner(ctx, 3)
		Must(t, err)
		Equal(t, "the owner", owner.ID, "dev")

		l, err := n.Lock(ctx, "x")
		Must(t, err)
		go func() { stopped <- n.Shutdown(ctx) }()
		<-l.Wanted()
		Is(t, <-stopped, peerlock.ErrClosed)
		Must(t, l.Unlock())
		Must(t, <-stopped)
	})
}

func TestInProcessUsesNoPortOrDiskAndExcludesNoOtherNode(t *testing.T) {
	dir := t.TempDir()
	for range 2 { // the second would find the port, the store or the name taken
		n := open(t, peerlock.InProcess(), peerlock.WithDataDir(dir), peerlock.WithListen("127.0.0.1:7400"),
			peerlock.WithLogger(slog.New(slog.DiscardHandler)))
		l, err := n.TryLock(t.Context(), "x")
		Must(t, err)
		t.Cleanup(func() { Must(t, l.Unlock()) })
	}
	Equal(t, "entries, with the directory itself", len(snapshot(t, dir)), 1)
}

func TestInProcessRefusesOtherNodes(t *testing.T) {
	t.Setenv("PEERLOCK_PEERS", "a=127.0.0.1:7400")
	for name, option := range map[string]peerlock.Option{
		"WithPeers":      peerlock.WithPeers("a=127.0.0.1:7400"),
		"PEERLOCK_PEERS": peerlock.FromEnv(),
		"WithRegistry":   peerlock.WithRegistry(registry.Memory()),
		"WithAdvertise":  peerlock.WithAdvertise("127.0.0.1:7400"),
		"AsClient":       peerlock.AsClient(),
	} {
		Says(t, refuse(t, t.TempDir(), peerlock.InProcess(), option), "InProcess and "+name)
		Says(t, refuse(t, t.TempDir(), option, peerlock.InProcess()), "InProcess and "+name)
	}
}
