package shards

import (
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/directory"
	"github.com/peerlock/peerlock/internal/service/locks"
	"github.com/peerlock/peerlock/internal/service/roles"
)

// OwnerLinger is how long a node goes on following a shard's owner once nobody has a use for that.
// It is long, so that a node which routes requests asks the members only once for each shard.
const OwnerLinger = 10 * time.Minute

// Locks is the node's table of calls.
type Locks interface {
	Lock(c *locks.Call)
	Unlock(c *locks.Call)
}

// Config is the identity, inputs and effects of Shards.
type Config struct {
	ID          string
	Incarnation peer.Incarnation
	TTL         time.Duration

	Now   func() peer.Time
	Clock func() int64  // the Lamport clock
	Addr  func() string // that its owners publish
	Locks Locks
	Send  func(to alg.Session, m *Message)
}

// Shards is one node's workers, and its part in the directories that they use.
type Shards struct {
	cfg     Config
	board   *board
	owners  *roles.Roles
	workers []*Worker

	dueWorkers compact.List[*Worker]
	dueShards  compact.List[*shard]
}

// New returns the shards of a node that has no session yet.
func New(cfg Config) *Shards {
	return &Shards{
		cfg:   cfg,
		board: newBoard(func(to alg.Session, m *directory.Message[Entry]) { cfg.Send(to, &Message{Board: m}) }),
		owners: roles.New(roles.Config{
			ID: cfg.ID, Incarnation: cfg.Incarnation, Linger: OwnerLinger,
			Send: func(to alg.Session, m *roles.Message) { cfg.Send(to, &Message{Owners: m}) },
		}),
	}
}

// Join adds a worker to a group. Its owners have that label.
func (ss *Shards) Join(g Group, label string, host Host) *Worker {
	w := &Worker{shards: ss, host: host, group: g, label: label}
	w.due.Value, w.interlock.worker, w.planner.worker = w, w, w
	ss.workers = append(ss.workers, w)
	w.schedule()
	return w
}

func (ss *Shards) forget(w *Worker) {
	ss.workers = slices.DeleteFunc(ss.workers, func(other *Worker) bool { return other == w })
}

// Owners returns who owns each shard, by its [Group.OwnerKey].
func (ss *Shards) Owners() *roles.Roles { return ss.owners }

// Tallies returns the figures of this node's workers, the oldest first.
func (ss *Shards) Tallies() (tallies []Tally) {
	for _, w := range ss.workers {
		tallies = append(tallies, w.Tally())
	}
	return tallies
}

// List calls done with the tally of every worker in the cluster, unless it is cancelled first. It asks
// only the members, so no other silent node delays it.
func (ss *Shards) List(done func([]Tally)) (cancel func()) {
	var s *subscription
	cancel = func() { ss.board.unsubscribe(s) }
	s = ss.board.subscribe(talliesKey, func(directory.Entry[Entry], bool) {}, func() {
		var tallies []Tally
		for e := range ss.board.Entries(talliesKey) {
			tallies = append(tallies, *e.Value.Tally)
		}
		cancel()
		done(tallies)
	})
	return cancel
}

// Install follows a view that has the node's session.
func (ss *Shards) Install(v *view.View, self alg.Session) {
	ss.board.install(v, self)
	ss.owners.Install(v, self)
	for _, w := range ss.workers {
		if !w.offering() {
			w.schedule()
		}
	}
}

// End follows the end of the session, once the holders have been told. The workers start afresh under the next.
func (ss *Shards) End() {
	ss.board.end()
	ss.owners.End()
	for _, w := range ss.workers {
		w.endSession()
	}
}

// Leave is [Worker.Leave] for every worker.
func (ss *Shards) Leave(reason error) {
	for _, w := range ss.workers {
		w.Leave(reason)
	}
}

// Close is Leave, and tells those who watch that there are no owners, for good.
func (ss *Shards) Close(reason error) {
	ss.Leave(reason)
	ss.owners.Close()
}

// Receive handles a message.
func (ss *Shards) Receive(from alg.Session, m *Message) {
	switch {
	case m.Board != nil:
		ss.board.receive(from, m.Board)
	case m.Owners != nil:
		ss.owners.Receive(from, m.Owners)
	}
}

// Work acts on whatever has changed, and does up to budget pieces of long work. It returns what is
// left of the budget. The table of calls has work to do afterwards.
func (ss *Shards) Work(budget int) int {
	budget = ss.owners.Work(ss.board.work(budget))
	for ss.dueWorkers.Len() > 0 {
		w := ss.dueWorkers.Front()
		w.due.Remove()
		w.review()
	}
	for ; budget > 0 && ss.dueShards.Len() > 0; budget-- {
		s := ss.dueShards.Front()
		s.due.Remove()
		s.review()
	}
	return budget
}

// Behind reports whether work is left.
func (ss *Shards) Behind() bool {
	return ss.dueWorkers.Len()+ss.dueShards.Len() > 0 || ss.board.behind() || ss.owners.Behind()
}

// Tick does what no event announces.
func (ss *Shards) Tick() {
	ss.owners.Tick(ss.cfg.Now())
	for _, w := range ss.workers {
		w.tick()
	}
}

// Remembered returns how many workers, entries and keys take room.
func (ss *Shards) Remembered() int {
	return len(ss.workers) + ss.board.Remembered() + ss.owners.Remembered()
}
