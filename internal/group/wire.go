package group

import (
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
)

// An Address is where an envelope goes: to a process that has been heard from,
// or else to whatever answers at a network address.
type Address struct {
	Run  uint64
	Addr string
}

// An Envelope is one datagram, which may be lost, delayed or reordered. Like
// all that it holds, its wire format is positional: only append fields.
type Envelope struct {
	// About the sender.
	Cluster uint64 // 0 until it knows of one
	Run     uint64
	Disk    uint64
	View    uint64

	// News is the sender's view, if the receiver seems to lack it.
	News *View

	// At most one of these is set.
	Packet  *Packet
	Ping    *Ping
	Pong    *Pong
	Paxos   *Paxos
	Audit   *Audit
	Order   *Order
	Outcome *Outcome
	Leave   alg.Session // this session has stopped for good
}

// A Ping asks a member to renew a lease, and tells it what the session needs
// from the next view.
type Ping struct {
	Session alg.Session // 0 asks for no promise
	Node    string
	TTL     time.Duration
	SentAt  Time
	Addr    string // the address dialled, if it was sent to one
	Hears   bool   // the receiver's pongs arrive

	Join    bool // it has a lease but is not in the view
	Joined  bool
	Spent   bool // its clock is past the middle of the view's range
	Curious bool // it wants every view, to give an order or to read a message
	Stance  Stance
	// Won is the Electorate whose election it has won.
	Won uint64
	// Resigned is the last term that it has finished with.
	Resigned int64
}

// A Pong answers a Ping, and repeats its Session, SentAt and Addr.
type Pong struct {
	Session alg.Session
	SentAt  Time
	Addr    string

	Node     string
	Promised bool   // the lease is renewed
	Roll     uint64 // the promise counts only for those who know of this view
	Diskless bool   // as in its Stance, which no view may be able to carry
	Refusal  string // why the session can't join
	// Wishes is sent by a node that has never voted.
	Wishes *Wishes
}

// Wishes are a node's options.
type Wishes struct {
	Settings Settings
	Members  []string // the IDs in its peer list, in order
}

// A Packet carries a link's messages and acknowledgements.
type Packet struct {
	From, To alg.Session
	ToRun    uint64 // for a relay
	Relayed  bool
	View     uint64 // handled only once this view is installed
	News     *View  // that view, for a client
	Clock    int64
	Ack      uint64 // how many messages From has received
	Offset   uint64 // how many it sent before these
	Entries  []Entry
}

// An Entry is a message, with the view in which it was sent.
type Entry struct {
	View uint64
	alg.Message
}
