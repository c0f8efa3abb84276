package cluster

import (
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/journal"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/link"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// A Service is what runs under a node's session. This is all that the cluster knows of the
// layer above it, whose messages it carries as bytes.
type Service interface {
	// Install follows a view, and the node's session in it, which may be 0.
	Install(v *view.View, self alg.Session)

	// EndSession must tell every holder that the session is over.
	EndSession()

	// Warning returns how long that may take.
	Warning() time.Duration

	// Deliver handles a message from a session of the view. Each comes once, and in order.
	Deliver(from alg.Session, message []byte)

	// Receive handles a datagram from a process whose view is no newer than this node's. It may
	// be lost, repeated or late.
	Receive(from peer.Process, datagram []byte)

	// Candidacy returns what the node's pings say about leading.
	Candidacy() Candidacy

	// Bulletin returns what this member's pongs say for the service, if anything.
	Bulletin() []byte

	// HeardBulletin takes that of a voter, and the members that it reaches and this node does not.
	HeardBulletin(from peer.Incarnation, bulletin []byte, sightings []wire.Sighting)

	// Review is called whenever something has happened that may call for a view. It reports
	// whether the service wants one.
	Review() (wantsView bool)

	// Plan puts what the service wants into a view that this member is about to propose.
	Plan(next *view.View)

	// Tick does what no event announces. The next comes a period later.
	Tick(period time.Duration)

	// DiscardRecords erases what the service has put in the journal, since the store is not trusted.
	DiscardRecords()
}

// A Candidacy is a node's part in choosing the leader.
type Candidacy struct {
	Standing bool   // it wants to lead
	Label    string // of its call of Lead
	Won      uint64 // the version of the electors whose election it has won
	Resigned int64  // the last term that it has finished with
}

// A Base is all that a service may use of the cluster below it.
type Base struct {
	Node    *membership.Config
	Clock   *view.Clock
	Journal *journal.Journal

	View    func() *view.View
	Session func() alg.Session // 0 unless it is in the view
	Addr    func() string      // where others reach the node, or ""

	Reaches   func(peer.StoreID) bool
	Reachable func(peer.Incarnation) bool

	// Problem says what keeps the node from taking locks, or returns "".
	Problem func() string

	// Stalled reports whether what is in the journal is waiting for a slow or failed store.
	Stalled func() bool

	// Post queues a message to a session. It is dropped if either end is dead.
	Post func(to alg.Session, message []byte, tag link.Tag)

	// Broadcast sends a datagram to the voters, and Reply one to a session of the view.
	Broadcast func(datagram []byte)
	Reply     func(to alg.Session, datagram []byte)

	// AskReview has [Service.Review] called before the step ends.
	AskReview func()
}

// Base returns what a service needs to run above c.
func (c *Cluster) Base() Base {
	return Base{
		Node: &c.cfg.Config, Clock: &c.clock, Journal: c.storage.Journal(), Addr: c.Addr,
		View: c.View, Session: c.Session, Reaches: c.peers.Reaches, Reachable: c.peers.Reachable, Problem: c.Problem,
		Stalled:   func() bool { return c.storeFailing || c.storage.Stalled(c.now) },
		Post:      c.courier.Post,
		Broadcast: func(datagram []byte) { c.mail.broadcast(c.views.voters, wire.Envelope{Datagram: datagram}) },
		Reply:     c.reply,
		AskReview: func() { c.reviewDue = true },
	}
}
