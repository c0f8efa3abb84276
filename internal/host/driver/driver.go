// Package driver runs a node's state machine on real sockets, disks and clocks. Its
// exported methods are all that the root package uses, and are safe for concurrent use.
//
// A [Driver] takes the machine's steps (step.go), and turns blocking calls into steps and waits
// (wait.go). Its parts keep their own state: a disk, the hosting of members under a registry, the
// leadership and the watches of roles. Package monitor has its log and its figures.
package driver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/host/clock"
	"github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/internal/host/jobstore"
	"github.com/peerlock/peerlock/internal/host/mesh"
	"github.com/peerlock/peerlock/internal/host/monitor"
	"github.com/peerlock/peerlock/internal/node"
	"github.com/peerlock/peerlock/internal/service"
	"github.com/peerlock/peerlock/store"
)

// closeTimeout bounds the wait for a stalled disk or registry.
const closeTimeout = 5 * time.Second

// A Driver is one running node.
type Driver struct {
	config  *config.Config
	clock   *clock.Clock
	mesh    *mesh.Mesh
	disk    disk
	hosting hosting
	monitor *monitor.Monitor

	jobStore *jobstore.Store // nil unless it is a member under a registry

	deadline atomic.Int64 // of the lease, for reading without the mutex
	waking   atomic.Int32 // callers that have been granted a lock and have yet to run

	stepDue  chan struct{}   // asks for a step to do what another has left
	stopping chan struct{}   // closed when the machine starts to close
	finished <-chan struct{} // closed when it has
	left     chan struct{}   // closed when its replica, if any, has left too
	closed   chan struct{}   // closed when all is released
	closeErr error

	running context.Context // ends when finished is closed
	finish  context.CancelFunc

	accepting     context.Context // ends when Shutdown is called
	stopAccepting context.CancelCauseFunc

	gate   sync.Mutex // see [Driver.callStep]
	mu     sync.Mutex // held for each step, and guards what follows
	node   *node.Node
	halted bool // the machine has closed, or has panicked
	ready  bool // as of the last step
	timer  *time.Timer
	wakeAt peer.Time // when the timer fires

	outgoing mesh.Batch // of the step that is under way

	changed    signal // in its readiness, or in who leads
	ticked     signal // at each timed step
	leadership leadership
	roles      roleWatches
	owners     roleWatches // of shards
}

// Start opens the port and the store, and starts the node.
func Start(c *config.Config) (*Driver, error) { return launch(c, nil) }

// launch starts a node. If it is a replica's member, changed tells that replica of a new outlook.
func launch(c *config.Config, changed func()) (d *Driver, err error) {
	d = &Driver{
		config: c, monitor: monitor.New(c), stepDue: make(chan struct{}, 1),
		stopping: make(chan struct{}),
		left:     make(chan struct{}), closed: make(chan struct{}),
	}
	d.running, d.finish = context.WithCancel(context.Background())
	d.finished = d.running.Done()
	d.hosting.changed = changed
	d.accepting, d.stopAccepting = context.WithCancelCause(context.Background())
	d.disk = disk{driver: d, commits: make(chan []store.Record, 1)}
	cfg := membership.Config{
		ID: c.ID, TTL: c.TTL, Seeds: c.Peers, Settings: c.Settings,
		Range: view.DefaultRange, Floor: c.Floor, TokenLead: c.TokenLead, FoundingWait: c.FoundingWait,
	}
	cfg.Incarnation = peer.Incarnation(newIdentity())

	// The port comes first, so that a failure there leaves the disk untouched.
	t, listen, err := d.openTransport(cfg.Incarnation)
	if err != nil {
		return nil, err
	}
	d.mesh, err = mesh.New(mesh.Config{
		Transport: t, Listen: listen, Incarnation: uint64(cfg.Incarnation), ID: c.ID, Handler: receiver{d},
		Timeout: min(max(c.TTL/2, 250*time.Millisecond), 5*time.Second), MinSetup: 2 * time.Second,
	})
	if err != nil {
		return nil, fmt.Errorf("can't listen on %s; stop whatever uses it, "+
			"or choose another address with WithPeers or WithListen: %w", c.Listen, err)
	}
	var records []store.Record
	if !c.Client {
		cfg.Store = peer.StoreID(newIdentity())
		if records, err = d.disk.open(c); err != nil {
			return nil, errors.Join(err, d.mesh.Close())
		}
	}
	// The clock starts after the store is ours, and so after the last process
	// that made promises from it.
	d.clock, cfg.Unix = clock.New(), time.Duration(time.Now().UnixNano())
	warn := func(fault string) { d.monitor.Log(slog.LevelError, fault) }
	d.node, err = node.New(node.Config{
		Cluster: cluster.Config{Config: cfg, Warn: warn, Locator: locator{d}, MayRenew: c.MayRenew},
		Service: service.Config{Preemption: c.Preemption},
	}, &host{driver: d}, records)
	if err != nil {
		err = fmt.Errorf("can't start from %s: %w", c.StoreName(), err)
		return nil, errors.Join(err, d.mesh.Close(), guard(d.disk.store.Close))
	}
	if c.JobRegistry != nil {
		d.jobStore = jobstore.New(c.JobRegistry, d.step)
		d.node.Service.UseJobStore(d.jobStore)
	}
	d.monitor.Attach(explained{d.node, &d.hosting}, d.node.Service)
	d.roles = roleWatches{watch: d.node.Service.WatchRole, unwatch: d.node.Service.UnwatchRole}
	d.owners = roleWatches{watch: d.node.Service.WatchOwner, unwatch: d.node.Service.UnwatchOwner}
	if r := d.hosting.replica; r != nil {
		d.node.Advertise(r.Advertised()) // replicas lead in place of their members
	}
	d.monitor.Stats.VotesLoaded = d.node.Counts().Votes
	d.timer = time.NewTimer(0)
	d.mesh.Start()
	if r := d.hosting.replica; r != nil {
		r.Start()
	}
	go d.run()
	return d, nil
}

// newIdentity returns a random number that is not 0 and has room to count up from.
func newIdentity() uint64 { return 1 + rand.Uint64N(1<<62) }

// run lasts until the machine has closed and everything is released.
func (d *Driver) run() {
	var g errgroup.Group
	g.Go(d.keepTime)
	g.Go(d.catchUp)
	g.Go(d.writeLog)
	g.Go(d.watchCredentials)
	if d.hosting.dialer != nil {
		g.Go(d.locate)
	}
	if d.disk.store != nil {
		g.Go(d.disk.write)
	}
	<-d.finished
	if d.jobStore != nil {
		g.Go(d.jobStore.Close)
	}
	err := d.mesh.Close()
	if r := d.hosting.replica; r != nil {
		r.Leave()
		g.Go(r.Close)
	}
	close(d.left)
	d.closeErr = errors.Join(err, g.Wait())
	close(d.closed)
}

// keepTime takes the timed steps.
func (d *Driver) keepTime() error {
	defer d.timer.Stop()
	for {
		select {
		case <-d.timer.C:
			d.step(func() {
				d.wakeAt = math.MaxInt64
				d.node.SetTimeOfDay(time.Duration(time.Now().UnixNano()))
				d.monitor.Tick(d.node.Stopped() != nil)
				d.node.SetWarning(d.ownWarning())
				d.ticked.raise()
			})
		case <-d.finished:
			return nil
		}
	}
}

// catchUp takes the steps that others ask for. It may wait long for its turn on a
// busy processor, so it can't be the goroutine that notices the end of the lease.
func (d *Driver) catchUp() error {
	for {
		select {
		case <-d.stepDue:
			runtime.Gosched() // to the callers that are ready to run
			d.step(nil)
		case <-d.finished:
			return nil
		}
	}
}

// writeLog writes the queued lines until the machine has closed, and then says why it has.
func (d *Driver) writeLog() error {
	defer d.monitor.Start()()
	<-d.finished
	var reason error
	d.step(func() { reason = d.node.Stopped() })
	replaced := d.config.MayRenew != nil && errors.Is(reason, cluster.ErrRemoved) // as a replica's member often is

	//nolint:errorlint // a plain Close is no news
	if reason != errs.ErrClosed && !replaced {
		d.monitor.Log(slog.LevelError, "stopped", slog.String("reason", reason.Error()))
	}
	return nil
}

// watchCredentials takes up renewed secrets and certificates, until the machine has closed.
func (d *Driver) watchCredentials() error {
	d.config.Credentials.Watch(d.finished, d.monitor.Log, func() {
		d.mesh.Hurry()
		d.step(d.changed.raise)
	})
	return nil
}

// Close closes the machine, and waits until all is released.
func (d *Driver) Close() error {
	d.step(func() { d.node.Close(errs.ErrClosed) })
	<-d.left
	select {
	case <-d.closed:
		return d.closeErr
	case <-time.After(closeTimeout):
		if d.hosting.replica != nil {
			return errors.New("peerlock: the node has stopped, but a call of its registry is hanging")
		}
		return errors.New("peerlock: the node has stopped, but a write to its store is hanging; " +
			"the store is closed when that returns")
	}
}
