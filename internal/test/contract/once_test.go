package contract

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/host/jobstore"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
	"github.com/peerlock/peerlock/registry"
)

var errJob = errors.New("the job failed")

func succeed(context.Context, int64) error { return nil }

// runs checks whether Once runs a job that succeeds.
func runs(c *Cluster, n *Node, name string, seq int64, want bool) {
	c.Helper()
	called := false
	ran, err := n.Once(c.Ctx, name, seq, func(context.Context, int64) error {
		called = true
		return nil
	})
	if err != nil || ran != want || called != want {
		c.Errorf("Once(%.20q, %d) on %s: ran %v, called %v, %v; want %v", name, seq, n.ID, ran, called, err, want)
	}
}

func TestOnceRunsEachNumberOnce(t *testing.T) {
	t.Parallel()
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		for i, seq := range []int64{math.MinInt64, -1, 0, 7, math.MaxInt64} {
			runs(c, n[i%3], "job", seq, true)
			runs(c, n[(i+1)%3], "job", seq, false)
			runs(c, n[(i+2)%3], "job", math.MinInt64, false)
		}
		c.OK(n[0].Forget(c.Ctx, "job"))
		c.OK(n[0].Forget(c.Ctx, "never run"))
		runs(c, n[1], "job", 0, true)

		var count atomic.Int32
		var calls []Future[bool]
		for i := range 9 {
			calls = append(calls, Spawn(c, func() (bool, error) {
				return n[i%3].Once(c.Ctx, "job", 1, func(context.Context, int64) error {
					n[(i+1)%3].Refused("job")
					count.Add(1)
					return nil
				})
			}))
		}
		for _, call := range calls {
			call.Get()
			Equal(c, "runs", count.Load(), 1)
		}
		Is(c, ErrOf(n[0].Once(c.Ctx, "", 1, succeed)), peerlock.ErrInvalidName)
		Is(c, n[0].Forget(c.Ctx, ""), peerlock.ErrInvalidName)
	})
}

func TestOnceRunsAgainUnlessItSucceeded(t *testing.T) {
	t.Parallel()
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		ran, err := n[0].Once(c.Ctx, "job", 1, func(context.Context, int64) error { return errJob })
		Is(c, err, errJob)
		Equal(c, "ran", ran, true)
		runs(c, n[1], "job", 1, true)

		func() {
			defer func() { Equal(c, "the panic", recover(), any(errJob)) }()
			_, _ = n[0].Once(c.Ctx, "job", 2, func(context.Context, int64) error { panic(errJob) })
		}()
		runs(c, n[1], "job", 1, false)
		runs(c, n[1], "job", 2, true)

		_, err = n[0].Once(c.Ctx, "job", 3, func(ctx context.Context, token int64) error {
			c.Tasks.Go(func() { _ = n[2].Revoke(c.Ctx, "job", token) })
			<-ctx.Done()
			return nil
		})
		Is(c, err, peerlock.ErrLost)

		ran, err = n[0].Once(c.Ctx, "job", 3, func(ctx context.Context, _ int64) error {
			n[0].Isolate()
			<-ctx.Done()
			return nil
		})
		Is(c, err, peerlock.ErrLost)
		Equal(c, "ran", ran, true)
		runs(c, n[1], "job", 3, true)
	})
}

func TestOnceRecordsASuccessThoughItsCallerIsStopping(t *testing.T) {
	t.Parallel()
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		ctx, cancel := context.WithCancel(c.Ctx)
		c.OK(ErrOf(n[0].Once(ctx, "job", 1, func(context.Context, int64) error {
			cancel()
			return nil
		})))
		runs(c, n[1], "job", 1, false)

		c.OK(ErrOf(n[0].Once(c.Ctx, "job", 2, func(ctx context.Context, _ int64) error {
			c.Tasks.Go(func() { _ = n[0].Close() })
			<-ctx.Done()
			return nil
		})))
		runs(c, n[1], "job", 2, false)
	})
}

func TestOnceSaysSoIfItCantRecord(t *testing.T) {
	t.Parallel()
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		c.Within(time.Second+TTL, func() {
			ran, err := n[0].Once(c.After(time.Second), "job", 1, func(context.Context, int64) error {
				n[1].Disk.Delay.Store(int64(2 * TTL))
				n[2].Disk.Delay.Store(int64(2 * TTL))
				return nil
			})
			Equal(c, "ran", ran, true)
			Is(c, err, context.DeadlineExceeded)
			Says(c, err, "may run again")
		})
		n[1].Disk.Delay.Store(0)
		n[2].Disk.Delay.Store(0)
		runs(c, n[1], "job", 2, true)
	})
}

func TestOnceRemembersThroughRestartsAndNewMembers(t *testing.T) {
	t.Parallel()
	EachBackend(t, func(c *Cluster) {
		n := c.Found(3)
		runs(c, n[0], "job", 5, true)
		for _, member := range n {
			member.Crash()
		}
		runs(c, c.StartAll(n)[1], "job", 5, false)

		n[0].Crash()
		n[1].Crash()
		c.StartAll([]*Node{n[0].Wipe(), n[1].Wipe()})
		runs(c, n[0], "job", 5, false)

		n = c.Grow(n, "n3")
		for _, old := range n[:3] {
			c.OK(n[3].RemoveMember(c.Ctx, old.ID))
		}
		runs(c, n[3], "job", 5, false)
		runs(c, n[3], "job", 6, true)
	})
}

// eachHome simulates test with the records in the view, and in a registry. Replace starts a node
// in place of one that has crashed.
func eachHome(t *testing.T, count int, test func(c *Cluster, n []*Node, replace func(*Node) *Node)) {
	t.Run("peers", func(t *testing.T) {
		t.Parallel()
		Simulate(t, peerlock.Lin, func(c *Cluster) {
			n := c.Found(min(count, 3))
			for i := len(n); i < count; i++ {
				n = append(n, c.Client(fmt.Sprint("c", i), n[0]))
			}
			test(c, n, (*Node).Start)
		})
	})
	t.Run("registry", func(t *testing.T) {
		t.Parallel()
		Simulate(t, peerlock.Lin, func(c *Cluster) {
			f := c.Fleet()
			test(c, Nodes(f.Scale(count)...), func(*Node) *Node { return f.Launch().Node })
		})
	})
}

func jobOf(c *Cluster, n *Node, name string) peerlock.Job {
	c.Helper()
	job, _, err := n.Job(c.Ctx, name)
	c.OK(err)
	return job
}

func TestOnceSkipsWithoutTheLock(t *testing.T) {
	t.Parallel()
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		runs(c, n[0], "schema", 7, true)
		c.OK(ErrOf(n[0].Once(c.Ctx, "schema", 8, func(context.Context, int64) error {
			c.Within(AtOnce, func() { runs(c, n[1], "schema", 7, false) })
			return nil
		})))
	})
}

func TestJobsListsEachRecord(t *testing.T) {
	t.Parallel()
	EachKindOfNode(t, 3, func(c *Cluster, n []*Node) {
		failWith := func(name string, seq int64, text string) {
			_, _ = n[0].Once(c.Ctx, name, seq, func(context.Context, int64) error { return errors.New(text) })
		}
		start := time.Now()
		failWith("mended", 3, "at first")
		runs(c, n[1], "mended", 3, true)
		runs(c, n[1], "broken", 4, true)
		failWith("broken", 5, "one")
		failWith("broken", 6, "two")
		failWith("\xff\x00", 1, "\xfe"+strings.Repeat("é", 1<<20))
		c.OK(ErrOf(n[0].Once(c.Ctx, "running", 1, func(context.Context, int64) error {
			jobs, err := n[2].Jobs(c.Ctx)
			for i, j := range jobs {
				Equal(c, "the one job", jobOf(c, n[1], j.Name), j)
				recent := j.Succeeded.After(start.Add(-time.Second)) && j.Succeeded.Before(time.Now().Add(time.Second))
				Equal(c, j.Name+" has the time of its success", recent, j.Seq != 0)
				jobs[i].Succeeded = time.Time{}
			}
			Equal(c, "jobs", fmt.Sprint(jobs), fmt.Sprint([]peerlock.Job{
				{Name: "broken", Seq: 4, Failures: 2, Error: "two"}, {Name: "mended", Seq: 3}, {Name: "running"},
				{Name: "\xff\x00", Failures: 1, Error: "\uFFFD" + strings.Repeat("é", 125) + "…"},
			}))
			return err
		})))
		stats := n[0].Status().Stats
		Equal(c, "runs and failures", [2]uint64{stats.JobRuns, stats.JobFailures}, [2]uint64{5, 4})

		c.OK(n[0].Forget(c.Ctx, "broken"))
		_, found, err := n[1].Job(c.Ctx, "broken")
		c.OK(err)
		Equal(c, "found", found, false)
	})
}

// runAll runs that many names at once.
func runAll(c *Cluster, n *Node, count int, name func(int) string, seq int64) {
	c.Helper()
	var calls []Future[bool]
	for i := range count {
		calls = append(calls, Spawn(c, func() (bool, error) { return n.Once(c.Ctx, name(i), seq, succeed) }))
	}
	for _, call := range calls {
		Equal(c, "ran", call.Get(), true)
	}
}

// The longest names fill the view to both of its limits at once.
func TestOnceRefusesPastTheLimitOfAView(t *testing.T) {
	t.Parallel()
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Found(1)[0]
		name := func(i int) string { return fmt.Sprintf("%0*d", view.MaxJobBytes/view.MaxJobs, i) }
		runAll(c, n, view.MaxJobs, name, math.MaxInt64)
		jobs, err := n.Jobs(c.Ctx)
		c.OK(err)
		Equal(c, "jobs", len(jobs), view.MaxJobs)

		refused := func(name string) {
			c.Helper()
			ran, err := n.Once(c.Ctx, name, 1, succeed)
			Says(c, err, "limit of 1024 names", "64 KiB", "Forget")
			Equal(c, "ran", ran, false)
		}
		refused("x")
		Says(c, n.Every(c.Ctx, "x", time.Second, nil), "limit of 1024 names")
		c.OK(n.Forget(c.Ctx, name(7)))
		refused(strings.Repeat("x", len(name(7))+1))
		runs(c, n, "x", 1, true)
	})
}

// A meter counts the bytes that are written to the jobs' keys.
type meter struct {
	registry.Registry
	bytes atomic.Int64
}

func (m *meter) Swap(ctx context.Context, key, version string, value []byte) (string, error) {
	if slices.Contains(jobstore.Keys(), key) {
		m.bytes.Add(int64(len(value)))
	}
	return m.Registry.Swap(ctx, key, version, value)
}

func TestARegistryTakesManyJobsAndLittleForEachRun(t *testing.T) {
	t.Parallel()
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		f := c.Fleet()
		m := &meter{Registry: f.Registry.Access()}
		n := f.Scale(1, peerlock.WithRegistry(m))[0].Node
		name := func(i int) string { return fmt.Sprintf("invoices/tenant-%020d", i) }
		runAll(c, n, 1024, name, time.Now().UnixNano())
		for i := range 100 {
			m.bytes.Store(0)
			runs(c, n, name(i), time.Now().UnixNano(), true)
			if written := m.bytes.Load(); written == 0 || written >= 10_000 {
				c.Errorf("a run of %s wrote %d bytes", name(i), written)
			}
		}
		runs(c, n, "schema", 1, true)
		jobs, err := n.Jobs(c.Ctx)
		c.OK(err)
		Equal(c, "jobs", len(jobs), 1025)
	})
}

func TestARegistryTakes10000JobsAndRefusesFarMore(t *testing.T) {
	t.Parallel()
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Fleet().Scale(1)[0].Node
		runAll(c, n, 10_000, func(i int) string { return fmt.Sprint("tenant/", i) }, 1)
		jobs, err := n.Jobs(c.Ctx)
		c.OK(err)
		Equal(c, "jobs", len(jobs), 10_000)
		for i := 0; err == nil && i < 5000; i++ {
			_, err = n.Once(c.Ctx, fmt.Sprint("more/", i), 1, succeed)
		}
		Says(c, err, "limit of 10000 names", "Forget")
		runs(c, n, "tenant/7", 2, true)
	})
}

func TestAViewTakesTheLongestErrorOfEveryJob(t *testing.T) {
	t.Parallel()
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n, long := c.Found(3), errors.New(strings.Repeat("e", 1000))
		held := n[1].Hold(Write, "held")
		var calls []Future[bool]
		for i := range view.MaxJobs {
			calls = append(calls, Spawn(c, func() (bool, error) {
				name := fmt.Sprintf("%0*d", view.MaxJobBytes/view.MaxJobs, i)
				return n[i%3].Once(c.Ctx, name, 1, func(context.Context, int64) error { return long })
			}))
		}
		for _, call := range calls {
			Is(c, call.Wait(), long)
		}
		jobs, err := c.Client("client", n[0]).Jobs(c.Ctx)
		c.OK(errors.Join(err, held.Err()))
		failed := slices.DeleteFunc(jobs, func(j peerlock.Job) bool { return j.Failures != 1 })
		Equal(c, "failed", len(failed), view.MaxJobs)
	})
}

func TestJobsGoBackInTimeWithTheRegistry(t *testing.T) {
	t.Parallel()
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		f := c.Fleet()
		n := f.Scale(3)
		runs(c, n[0].Node, "schema", 7, true)
		old, _, err := n[0].Access.Get(c.Ctx, "jobs-31")
		c.OK(err)
		restore := func(context.Context, int64) error {
			_, version, err := n[0].Access.Get(c.Ctx, "jobs-31")
			return errors.Join(err, ErrOf(n[0].Access.Swap(c.Ctx, "jobs-31", version, old)))
		}
		runs(c, n[0].Node, "schema", 8, true)
		c.OK(restore(c.Ctx, 0))
		Says(c, ErrOf(n[1].Once(c.Ctx, "schema", 8, restore)), "may run again", "backup")
		runs(c, n[2].Node, "schema", 7, false)
		runs(c, n[2].Node, "schema", 8, true)
	})
}

func TestOnceWorksOnClientsOfARegistry(t *testing.T) {
	t.Parallel()
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		f := c.Fleet()
		replica := f.Scale(2)[0].Node
		reader := &meter{Registry: f.Registry.Access()}
		clients := []*Node{
			f.Scale(1, peerlock.AsClient(), peerlock.WithRegistry(reader))[0].Node, c.Client("bare", replica),
		}
		for i, client := range clients {
			runs(c, client, "job", int64(i), true)
			runs(c, replica, "job", int64(i), false)
		}
		Equal(c, "bytes from the client", reader.bytes.Load(), 0)
	})
}

func TestOnceRidesOutLostAnswersAndNamesAFailingRegistry(t *testing.T) {
	t.Parallel()
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		f := c.Fleet()
		n := Nodes(f.Scale(3)...)
		f.Registry.LoseEvery.Store(5)
		for seq := range int64(10) {
			runs(c, n[seq%3], "job", seq, true)
			runs(c, n[(seq+1)%3], "job", seq, false)
		}
		f.Registry.LoseEvery.Store(0)

		f.Registry.ReadOnly.Store(true)
		runs(c, n[0], "job", 9, false)
		ran, err := n[0].Once(c.After(TTL), "job", 10, succeed)
		Equal(c, "ran", ran, false)
		Says(c, err, "registry", "permission denied")
		c.AwaitLog(n[0], "jobs are waiting for the registry")
		f.Registry.ReadOnly.Store(false)
		c.Pass(TTL)
		Equal(c, "failures after a try that never started", jobOf(c, n[1], "job").Failures, 0)
		runs(c, n[1], "job", 10, true)
	})
}
