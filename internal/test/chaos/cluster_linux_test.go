package chaos

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

const nobody = -1

// A cluster runs a process for each node and gathers their reports.
type cluster struct {
	t      *testing.T
	ctx    context.Context // ends on Ctrl-C, or when a node exits by itself
	abort  context.CancelCauseFunc
	dir    string
	config nodeConfig
	hosts  []*host
	net    *network        // nil on loopback
	procs  [nodes]*process // nil while down

	database *database // nil unless the nodes use a registry

	undo    []func()          // what heal must do besides the usual, in order
	removed int               // the member that is out of the cluster or on its way out, or nobody
	admin   *testproc.Process // makes the change of members that is under way, if any

	mu      sync.Mutex
	ready   [nodes]bool // whether each has been ready since it last started with no disk
	holder  int         // the node last seen to hold a lock or a term
	history []call      // the calls that have ended
}

type process struct {
	*testproc.Process
	gone chan struct{} // closed once its calls are all in the history
}

func newCluster(ctx context.Context, t *testing.T, config nodeConfig) *cluster {
	c := &cluster{t: t, config: config, removed: nobody}
	c.ctx, c.abort = context.WithCancelCause(ctx)
	var err error
	c.net, err = newNetwork(t)
	if err == nil {
		c.hosts = c.net.hosts
	} else {
		t.Logf("skipping the network's faults, which need root, ip, nft and tc: %v", err)
		c.net = nil
		c.hosts, err = loopbackHosts(t)
		c.check(err)
	}
	for i, h := range c.hosts[:members] {
		c.config.Peers = append(c.config.Peers, nodeID(i)+"="+h.addr)
	}
	c.config.Secret, c.config.TTL = rand.Text(), ttl
	c.dir, err = os.MkdirTemp("", "peerlock-chaos-")
	c.check(err)
	t.Cleanup(func() {
		c.killAll()
		interrupted := ctx.Err() != nil
		if failed := t.Failed() && !interrupted; !failed && !*keep {
			c.check(os.RemoveAll(c.dir))
			return
		}
		history, err := json.Marshal(c.history)
		c.check(errors.Join(err, os.WriteFile(filepath.Join(c.dir, "history.json"), history, 0o600)))
		t.Logf("the history, logs and disks are in %s", c.dir)
	})
	return c
}

func (c *cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) disk(i int) string { return filepath.Join(c.dir, nodeID(i)) }

// log opens a log file for appending.
func (c *cluster) log(name string) *os.File {
	f, err := os.OpenFile(filepath.Join(c.dir, name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	c.check(err)
	return f
}

// spawn runs this binary in a role on a host, and gives it input as JSON.
func (c *cluster) spawn(host int, role string, input any, logName string, stdout io.Writer) (p *testproc.Process) {
	stdin, err := json.Marshal(input)
	c.check(err)
	log := c.log(logName)
	defer log.Close()
	cmd := testproc.Self(role)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(stdin), stdout, log
	// In its own session, it does not get the terminal's Ctrl-C.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setsid: true}
	c.check(c.hosts[host].do(func() (err error) {
		p, err = testproc.TryStart(c.t, cmd)
		return err
	}))
	return p
}

func (c *cluster) start(i int) {
	c.config.Index, c.config.Dir = i, c.disk(i)
	c.config.Seed++
	if c.database != nil {
		c.config.Postgres, c.config.Listen = c.database.url(i), c.hosts[i].addr
		c.forget(i)
	}
	reports, stdout, err := os.Pipe()
	c.check(err)
	defer stdout.Close()
	p := &process{c.spawn(i, nodeRole, c.config, nodeID(i), stdout), make(chan struct{})}
	c.procs[i] = p
	go func() {
		defer close(p.gone)
		defer reports.Close()
		open := c.gather(i, reports)
		<-p.Done()
		// SIGTERM ends a process that has only just started.
		sig := p.Cmd.ProcessState.Sys().(syscall.WaitStatus).Signal()
		if sig != syscall.SIGKILL && sig != syscall.SIGTERM {
			c.abort(fmt.Errorf("%s exited by itself: %v", nodeID(i), p.Cmd.ProcessState))
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, call := range slices.Concat(slices.Collect(maps.Values(open))...) {
			call.End, call.Killed = now(), true
			c.history = append(c.history, call)
		}
	}()
}

// gather reads a node's reports until it dies, and returns the calls left open.
func (c *cluster) gather(i int, out io.Reader) (open map[int][]call) {
	open = map[int][]call{} // by worker
	for lines := json.NewDecoder(out); ; {
		var r report
		if err := lines.Decode(&r); err != nil {
			if !errors.Is(err, io.EOF) {
				c.abort(fmt.Errorf("reading from %s: %w", nodeID(i), err))
			}
			return open
		}
		c.mu.Lock()
		switch {
		case r.Ready:
			c.ready[i] = true
		case r.Calls[0].End == 0:
			open[r.Worker] = r.Calls
			if isHold(r.Calls[0]) || isTerm(r.Calls[0]) { // nearly every node has a shard
				c.holder = i
			}
		default:
			delete(open, r.Worker)
			c.history = append(c.history, r.Calls...)
		}
		c.mu.Unlock()
	}
}

func (c *cluster) signal(i int, sig syscall.Signal) {
	// A process that has exited by itself has already aborted the run.
	if p := c.procs[i]; p != nil {
		_ = p.Cmd.Process.Signal(sig)
	}
}

func (c *cluster) kill(victims ...int) { c.end(syscall.SIGKILL, victims...) }

func (c *cluster) end(sig syscall.Signal, victims ...int) {
	for _, i := range victims {
		c.signal(i, sig)
	}
	for _, i := range victims {
		if p := c.procs[i]; p != nil {
			p.Wait()
			<-p.gone
			c.procs[i] = nil
		}
	}
}

func (c *cluster) killAll() {
	var all []int
	for i := range nodes {
		all = append(all, i)
	}
	c.kill(all...)
}

func (c *cluster) wipe(victims ...int) {
	c.kill(victims...)
	for _, i := range victims {
		c.check(os.RemoveAll(c.disk(i)))
		c.forget(i)
	}
}

func (c *cluster) forget(i int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ready[i] = false
}

// aim moves the latest holder to the front of order.
func (c *cluster) aim(order []int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.Index(order, c.holder)
	order[0], order[i] = order[i], order[0]
}

// heal ends every fault, but leaves a removed member out.
func (c *cluster) heal() {
	for _, undo := range c.undo {
		undo()
	}
	c.undo = nil
	if c.net != nil {
		c.check(c.net.heal())
	}
	if c.database != nil {
		c.database.heal()
	}
	for i, p := range c.procs {
		c.signal(i, syscall.SIGCONT)
		if p == nil && i != c.removed {
			c.start(i)
		}
	}
	c.awaitChange()
}

func (c *cluster) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-c.ctx.Done():
		c.t.Fatal(context.Cause(c.ctx))
	}
}
