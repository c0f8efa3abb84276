// Package wire is the schema of what nodes send each other. Package codec encodes it.
//
// Every struct, here and below, may gain fields at its end, and every set of kinds may
// gain values. A node skips the fields and ignores the kinds that it does not know, and
// reads a missing field as zero. So zero must mean what was meant before the field existed. A
// node also drops the fields that it does not know from a view that it passes on, so such
// a field must be one that can be lost.
package wire

import (
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/link"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/paxos"
	"github.com/peerlock/peerlock/internal/service/holdup"
	"github.com/peerlock/peerlock/internal/service/once"
)

// An Address is where an envelope goes: to a process that has been heard from, or else
// to whatever answers at a network address.
type Address struct {
	Incarnation peer.Incarnation
	Addr        string
}

// An Envelope is one datagram, which may be lost, delayed or reordered.
type Envelope struct {
	// About the sender.
	From    peer.Process
	Cluster uint64 // 0 until it knows of one
	View    uint64

	// News is the sender's view, if the receiver seems to lack it.
	News *view.View

	// At most one of these is set.
	Data       *Data
	Ping       *Ping
	Pong       *Pong
	Paxos      *Paxos
	Expiry     *lease.Query
	Admin      *membership.AdminRequest
	AdminReply *membership.AdminReply
	Leave      alg.Session  // this session has stopped for good
	Claim      bool         // News lists the receiver, at the address where it answers
	Behind     peer.StoreID // this store, which the receiver has, went back in time; News, if any, replaces its history

	// More about the sender, by which a store that went back in time is noticed.
	Floor          int64  // of its view
	Found, Commits uint64 // how many commits its store had when it started, and has now

	Jobs *once.Message // another of those of which at most one is set
}

// Paxos is a message about the choice of a view, by the members of the view before.
type Paxos = paxos.Message[view.View]

// A Ping asks a member to renew a lease, and tells it what the session needs from the
// next view.
type Ping struct {
	Session alg.Session // 0 asks for no promise
	Node    string
	TTL     time.Duration
	SentAt  peer.Time
	Addr    string // the address dialled, if it was sent to one
	Hears   bool   // the receiver's pongs arrive

	Joined     bool
	WantsViews bool // even those that change nothing for clients
	Request    membership.SessionRequest

	Idle bool          // it has no lease, and holds nothing
	Unix time.Duration // its time of day

	Missing peer.Voters // the voters that it does not reach
}

// A Pong answers a Ping, and repeats its Session, SentAt and Addr.
type Pong struct {
	Session alg.Session
	SentAt  peer.Time
	Addr    string

	Node           string
	Promised       bool   // the lease is renewed
	MembersVersion uint64 // the promise counts only for those who know of this view
	StoreFailing   bool   // as in its status, which no view may be able to carry
	Refusal        string // why the session can't join
	Bootstrap      *membership.Bootstrap
	Unix           time.Duration // its time of day

	Sightings []Sighting     // of the Ping's missing voters
	Holdup    *holdup.Report // nil unless it is holding names up
}

// A Sighting is a member that the sender reaches.
type Sighting struct {
	Process peer.Process
	IP      string // "" if the transport does not tell
}

// Data carries a link's packet, perhaps through a relay.
type Data struct {
	To      peer.Incarnation
	Relayed bool
	View    uint64     // the packet is handled only once this view is installed
	News    *view.View // that view, for a client
	Clock   int64      // the sender's Lamport clock
	Packet  link.Packet[Message]
}
