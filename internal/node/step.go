package node

import (
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster/lease"
)

// defaultBudget is as much work as one packet brings.
const defaultBudget = 256

// A schedule is when the periodic work is next due.
type schedule struct {
	beat, tick peer.Time
	period     time.Duration // of the tick, by the shortest lease that this node watches
	replan     bool          // something has happened that may call for a view
}

// A Step is one turn of the machine.
type Step struct {
	// Now must have been read after the step's events happened.
	Now peer.Time

	// Event, if set, calls the methods that say what has happened.
	Event func()

	// Gather leaves the algorithms' messages to a step that follows soon, so that
	// they share packets.
	Gather bool

	// Budget is the most pieces of long work to do: 0 for the usual number, and
	// negative for none.
	Budget int
}

// An Outcome tells the host when to take the next step.
type Outcome struct {
	Wake     peer.Time // at the latest
	Behind   bool      // at once, because long work is left
	Gathered bool      // soon, because messages are waiting
	Closed   bool      // never, once the last commit is answered
}

// Step checks the lease, handles an event, does what is due, and hands the host what
// there is to send and to store.
func (n *Node) Step(s Step) (o Outcome) {
	running := !n.shutdown.finished
	if running {
		n.advance(s.Now)
	}
	if s.Event != nil {
		s.Event()
	}
	if running {
		if s.Budget == 0 {
			s.Budget = defaultBudget
		}
		n.work(s.Budget)
		if !s.Gather || n.shutdown.finished {
			n.Courier.Transmit(n.now, n.View().Number)
		}
	}
	if changes := n.storage.Take(n.now); changes != nil {
		n.host.Commit(changes)
	}
	if n.shutdown.finished {
		return Outcome{Closed: true}
	}
	o.Wake, o.Behind, o.Gathered = min(n.schedule.tick, n.schedule.beat), n.Service.Behind(), n.Courier.Pending()
	for _, t := range [...]peer.Time{n.Deadline(), n.paxos.Wake()} {
		if t > n.now {
			o.Wake = min(o.Wake, t)
		}
	}
	return o
}

// advance checks the lease before all else, so that nothing revives it.
func (n *Node) advance(now peer.Time) {
	n.now = max(n.now, now)
	n.peers.Advance(n.now)
	n.ledger.Advance(n.now)
	n.Courier.Advance(n.now)
	n.Service.Advance(n.now)
	n.session.Check(n.now)
}

// work goes round the parts until none has anything to say to another.
func (n *Node) work(budget int) {
	for again := true; again; {
		budget = n.Service.Work(budget)
		n.reviewShutdown()
		if n.now >= n.schedule.beat || n.request() != n.heartbeat.sent {
			n.beat()
		}
		n.storage.CountCrashes(n.now, n.heartbeat.sent.Join, n.shutdown.left || n.shutdown.finished)
		if n.now >= n.schedule.tick {
			n.tick()
		}
		again = n.mail.receiveOwn(n.route)
		again = n.Courier.DeliverToSelf() || again
		if turn := n.paxos.Wake(); n.schedule.replan || turn != 0 && n.now >= turn {
			n.schedule.replan, again = false, true
			n.admin.Run(n.facts())
			n.runner.Work(n.now)
			n.propose()
		}
	}
}

// tick does what no event announces.
func (n *Node) tick() {
	n.schedule.tick, n.schedule.replan = n.now+n.schedule.period, true
	n.heartbeat.storeFailing = n.storage.Failing(n.now)
	n.watchLoss()
	n.Service.Tick(n.schedule.period)
	n.announceEnd()
	if n.IsVoter() {
		n.leases.ask(n.now)
		n.storage.SaveNotes(n.now, lease.Notes{Voters: n.View().MembersVersion, Unix: n.cfg.Unix, Sessions: n.leases.Notes(n.now)})
	}
	n.paxos.Retry(n.now)
	n.Courier.Retry(n.now)
}

// beat renews the lease, and forgets those who no longer renew theirs.
func (n *Node) beat() {
	n.schedule.beat = n.now + lease.Heartbeat(n.cfg.TTL)
	n.peers.Sweep()
	n.leases.Forget(n.now, n.View().Has)
	n.requests.Forget(n.remembers)
	n.pingAll()
}
