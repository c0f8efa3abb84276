package main

import (
	"errors"
	"log"
	"math/rand/v2"
	"net/rpc"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock"
	"golang.org/x/sync/errgroup"
)

const workerRole = "bench worker"

// A worker is a child process that is a member or a caller, or both. The parent
// calls its exported methods over standard input and output.
type worker struct {
	node      *peerlock.Node // nil for a peer's caller
	newLocker func() (locker, error)
	lockers   []locker // kept between jobs, so that a warm-up opens the connections
	guard     *guard
	profile   *os.File

	mu   sync.Mutex
	held []locker
}

// serveWorker is a worker's main function. It returns when its input ends.
func serveWorker() {
	if err := rpc.RegisterName("worker", new(worker)); err != nil {
		log.Fatal(err)
	}
	rpc.ServeConn(pipes{os.Stdin, os.Stdout})
}

// None is the argument or reply of a call that has none.
type None struct{}

// A Spec tells a worker how to join a system.
type Spec struct {
	System string
	Addrs  []string
	TTL    time.Duration
	Dir    string

	Member    string // the ID, or "" for a client
	Replica   bool   // the member is a replica on a registry
	Algorithm peerlock.Algorithm
	Secret    string
	Listen    string // where the member listens, which others may reach through a proxy
	SyncDelay time.Duration
	Failover  bool // a server is going to be killed
	FailFast  bool
}

// Open returns once the worker can lock.
func (w *worker) Open(s Spec, _ *None) (err error) {
	if w.guard, err = openGuard(s.Dir); err != nil {
		return err
	}
	all := slices.Concat(systems, floors)
	return all[slices.IndexFunc(all, func(sys system) bool { return sys.name == s.System })].open(w, s)
}

// Leave closes the node cleanly.
func (w *worker) Leave(None, *None) error {
	for _, l := range w.held {
		if err := l.unlock(); err != nil && !errors.Is(err, peerlock.ErrLost) {
			return err
		}
	}
	return w.node.Close()
}

// A Job is a loop of locks and unlocks, in some goroutines.
type Job struct {
	Callers int
	Name    string // or "" for a new one each time
	Call    Call

	Start    time.Time
	Duration time.Duration // or 0 to stop after Count locks
	Count    int

	Hold    time.Duration // how long to stay inside Name
	Every   time.Duration // a caller's pace, or 0 for flat out
	Shared  bool          // several may hold Name at once
	Keep    bool          // never unlock
	MayLose bool          // a lost lock is counted in the node's stats, and is no error
}

// A Tally is what a job did.
type Tally struct {
	Pairs    int64
	InTime   int64 // the pairs that ended within the duration
	Handoffs int64 // those of them that followed another process's
	Waits    Histogram
	Stall    int64 // the longest pair, in nanoseconds
	End      time.Time
}

// Run does a job. Calls under way at the end are finished, so that a starved one
// shows in the waits.
func (w *worker) Run(job Job, t *Tally) error {
	for len(w.lockers) < job.Callers {
		l, err := w.newLocker()
		if err != nil {
			return err
		}
		w.lockers = append(w.lockers, l)
	}
	var left atomic.Int64
	left.Store(int64(job.Count))
	end := time.Now().Add(time.Until(job.Start) + job.Duration) // on the monotonic clock
	g, failed := errgroup.WithContext(forever)
	for _, l := range w.lockers[:job.Callers] {
		g.Go(func() error {
			next := job.Start.Add(rand.N(job.Every + 1))
			pause := func() { time.Sleep(min(time.Until(next), time.Until(end))) }
			pause()
			for failed.Err() == nil && (time.Now().Before(end) || left.Add(-1) >= 0) {
				if err := w.pair(l, &job, end, t); err != nil {
					return err
				}
				if job.Every > 0 {
					next = next.Add(job.Every)
					pause()
				}
			}
			return nil
		})
	}
	err := g.Wait()
	t.End = time.Now()
	return err
}

func (w *worker) pair(l locker, job *Job, end time.Time, t *Tally) (err error) {
	name := job.Name
	if name == "" {
		// Random, since names in order would flatter every B-tree.
		name = strconv.FormatUint(rand.Uint64(), 36)
	}
	if job.Keep {
		if l, err = w.newLocker(); err != nil {
			return err
		}
	}
	if job.Call.Kind != callLock {
		l = &callLocker{Call: job.Call, node: w.node}
	}
	if job.Keep {
		w.mu.Lock()
		w.held = append(w.held, l)
		w.mu.Unlock()
	}

	began := time.Now()
	token, err := l.lock(name)
	if err != nil || job.Keep {
		return err
	}
	wait := time.Since(began)
	handoff := false
	if job.Name != "" && !job.Shared {
		if job.Callers > 1 {
			runtime.Gosched() // or the first to start would loop alone, with nobody waiting
		}
		if handoff, err = w.guard.visit(token, job.Hold); err != nil {
			return err
		}
	}
	if err := l.unlock(); err != nil && (!job.MayLose || !errors.Is(err, peerlock.ErrLost)) {
		return err
	}
	took := time.Since(began)

	t.Waits.add(wait)
	raise(&t.Stall, int64(took))
	atomic.AddInt64(&t.Pairs, 1)
	if began.Add(took).Before(end) {
		atomic.AddInt64(&t.InTime, 1)
		if handoff {
			atomic.AddInt64(&t.Handoffs, 1)
		}
	}
	return nil
}

// A Usage is a worker's totals.
type Usage struct {
	Mallocs, Heap       uint64
	Votes, VirtualNodes int
	Hosts               int // the replicas whose members it sees voting
	Stats               peerlock.Stats
}

// Usage reads the totals. Heap is exact only if it collects garbage first.
func (w *worker) Usage(collect bool, u *Usage) error {
	if w.node != nil {
		s := w.node.Status()
		u.Votes, u.VirtualNodes, u.Stats = s.Votes, s.VirtualNodes, s.Stats
		hosts := map[string]bool{}
		for _, m := range s.Members {
			if m.Up && m.Voting && m.Host != "" {
				hosts[m.Host] = true
			}
		}
		u.Hosts = len(hosts)
	}
	if collect {
		runtime.GC()
		runtime.GC() // a sync.Pool outlives one
	}
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	u.Mallocs, u.Heap = m.Mallocs, m.HeapAlloc
	return nil
}

// Profile starts a CPU profile, or ends it if path is empty.
func (w *worker) Profile(path string, _ *None) (err error) {
	if path == "" {
		pprof.StopCPUProfile()
		return w.profile.Close()
	}
	if w.profile, err = os.Create(path); err != nil {
		return err
	}
	return pprof.StartCPUProfile(w.profile)
}
