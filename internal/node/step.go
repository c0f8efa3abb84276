package node

import (
	"cmp"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster"
)

// defaultBudget is as much work as one packet brings.
const defaultBudget = cluster.DefaultPacketSize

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
	// negative for none. Only the simulator sets it.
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
func (n *Node) Step(s Step) Outcome {
	running := !n.shutdown.finished
	if running {
		now := max(n.Now(), s.Now)
		n.Service.Advance(now) // first, since the end of the lease calls it
		n.Advance(now)
	}
	if s.Event != nil {
		s.Event()
	}
	if running {
		n.work(cmp.Or(s.Budget, defaultBudget))
		if !s.Gather || n.shutdown.finished {
			n.Transmit()
		}
	}
	if changes := n.NextCommit(); changes != nil {
		n.host.Commit(changes)
	}
	if n.shutdown.finished {
		return Outcome{Closed: true}
	}
	wake, unsent := n.Due()
	return Outcome{Wake: min(wake, n.Service.Due()), Behind: n.Service.Behind(), Gathered: unsent}
}

// work goes round the layers until neither has anything to say to the other.
func (n *Node) work(budget int) {
	for again := true; again; {
		budget = n.Service.Work(budget)
		n.reviewDrain()
		n.reviewShutdown()
		again = n.Work(n.shutdown.left || n.shutdown.finished)
	}
}
