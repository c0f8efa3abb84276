package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

// A cluster is the processes of one run of a trial. Its first error ends its
// context, which kills them all and makes every later step return zeros at once,
// so a workload reads straight down and needs no error checks.
type cluster struct {
	config
	system system
	label  string
	ctx    context.Context
	cancel context.CancelCauseFunc
	root   string   // a temporary directory
	log    *os.File // of every process
	exits  sync.WaitGroup

	oneWay time.Duration // the delay of the network between any two processes

	spec    Spec       // how callers reach the system
	servers []*process // of a system other than peerlock
	members []*process // of peerlock
	callers []*process // the first three members, or processes of their own
	victim  *process   // the coordinator whose death hurts most
	syncs   func() float64
}

func runTrial(ctx context.Context, cfg config, t *trial) (row, error) {
	c := &cluster{config: cfg, system: t.system, label: fmt.Sprintf("%v-run%d", t, len(t.runs)+1)}
	var err error
	if c.root, err = os.MkdirTemp(cfg.dir, "peerlock-bench-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(c.root)
	if c.log, err = os.Create(filepath.Join(c.root, "log")); err != nil {
		return nil, err
	}
	defer c.log.Close()
	c.spec = Spec{System: t.system.nameToWorkers(), TTL: cfg.ttl, Dir: c.root}

	// Generous: this only ends a run that has hung.
	limit := time.Minute + 20*cfg.duration + 5*cfg.ttl + time.Duration(t.size)*500*time.Microsecond
	ctx, stop := context.WithTimeoutCause(ctx, limit, fmt.Errorf("not done after %v", limit))
	defer stop()
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	defer c.exits.Wait()
	defer c.cancel(nil)

	r := t.part.run(c, t.size)
	if err := context.Cause(c.ctx); err != nil {
		text, _ := os.ReadFile(c.log.Name()) // only a help in finding the cause
		return nil, fmt.Errorf("%w\n%s", err, bytes.TrimSpace(text[max(0, len(text)-4000):]))
	}
	return r, nil
}

// ok fails the run if err isn't nil, and reports whether the run goes on.
func (c *cluster) ok(err error) bool {
	if err != nil {
		c.cancel(err)
	}
	return c.ctx.Err() == nil
}

func (c *cluster) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-c.ctx.Done():
	}
}

// await polls until ready reports true.
func (c *cluster) await(ready func() bool) {
	for c.ok(nil) && !ready() {
		c.sleep(20 * time.Millisecond)
	}
}

// freeAddrs reserves n loopback addresses for the run. They are empty if it has failed.
func (c *cluster) freeAddrs(n int) []string {
	addrs, release, err := testproc.Reserve(n)
	if err != nil {
		c.cancel(err)
		return make([]string, n)
	}
	context.AfterFunc(c.ctx, release)
	return addrs
}

type process struct {
	pid  int
	kill context.CancelFunc
	rpc  *rpc.Client // nil unless it is a worker
}

// launch starts a process that ends with the run, or with this program however
// that ends. If it exits by itself, the run fails. It does not use testproc.Start,
// which ties a process to a test.
func (c *cluster) launch(prepare func(*exec.Cmd), program string, args ...string) *process {
	ctx, kill := context.WithCancel(c.ctx)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = c.log, c.log
	// In its own group it does not get Ctrl-C, so only the context ends it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if prepare != nil {
		prepare(cmd)
	}
	p := &process{kill: kill}
	if err := cmd.Start(); err != nil {
		c.cancel(err)
		return p
	}
	p.pid = cmd.Process.Pid
	c.exits.Go(func() {
		if err := cmd.Wait(); ctx.Err() == nil {
			c.cancel(errors.Join(fmt.Errorf("%s exited", filepath.Base(program)), err))
		}
	})
	return p
}

// spawn starts n workers, which are copies of this program or of an earlier commit's.
func (c *cluster) spawn(n int) []*process {
	program, env := "/proc/self/exe", testproc.RoleEnv(workerRole)
	if c.system.earlier != nil {
		program, env = c.system.earlier.program, append(env, firstWorkerEnv)
	}
	workers := make([]*process, n)
	for i := range workers {
		var conn pipes
		workers[i] = c.launch(func(cmd *exec.Cmd) {
			var inErr, outErr error
			cmd.Env, cmd.Stdout = append(os.Environ(), env...), nil
			conn.WriteCloser, inErr = cmd.StdinPipe()
			conn.Reader, outErr = cmd.StdoutPipe()
			c.ok(errors.Join(inErr, outErr))
		}, program)
		if c.ok(nil) {
			workers[i].rpc = rpc.NewClient(conn)
		}
	}
	return workers
}

type pipes struct {
	io.Reader
	io.WriteCloser
}

// call runs a method of [worker] in another process.
func call[Reply, Arg any](c *cluster, p *process, method string, arg Arg) (reply Reply) {
	if c.ok(nil) {
		if err := p.rpc.Call("worker."+method, arg, &reply); err != nil {
			c.cancel(fmt.Errorf("%s: %w", method, err))
		}
	}
	return reply
}

// callAll makes a call in all of ps at once.
func callAll[Reply, Arg any](c *cluster, ps []*process, method string, arg func(i int) Arg) []Reply {
	replies := make([]Reply, len(ps))
	var wg sync.WaitGroup
	for i, p := range ps {
		wg.Go(func() { replies[i] = call[Reply](c, p, method, arg(i)) })
	}
	wg.Wait()
	return replies
}

// start starts the system, with that many members if it is peerlock, and three
// processes to call it from.
func (c *cluster) start(members int) {
	c.system.start(c, members)
	if isPeerlock(c.system) && !c.system.client {
		c.callers = c.members[:3]
		return
	}
	c.callers = c.spawn(3)
	c.connect(c.callers...)
}

func (c *cluster) connect(ps ...*process) {
	callAll[None](c, ps, "Open", func(int) Spec { return c.spec })
}

// workers returns the members and the callers, each once.
func (c *cluster) workers() []*process {
	if slices.Contains(c.members, c.callers[0]) {
		return c.members
	}
	return slices.Concat(c.members, c.callers)
}
