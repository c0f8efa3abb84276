// Package wire is the schema of what nodes send each other. Package codec encodes it. What
// the service sends is bytes here, and has its own schema under the same rules.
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
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/link"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/paxos"
)

//go:generate go run ../../base/codec/generate Envelope Data paxos.Message

// An Address is where an envelope goes: to a process that has been heard from, or else
// to whatever answers at a network address.
type Address struct {
	Incarnation peer.Incarnation
	Addr        string
}

// An Envelope is one datagram, which may be lost, delayed or reordered.
type Envelope struct {
	// Who the sender is, and which view it has.
	From    peer.Process
	Cluster uint64 // 0 until it knows of one
	View    uint64

	// How far the sender has come, by which a store that went back in time is noticed.
	Floor          int64  // of its view
	CommitsAtStart uint64 // that its store had made when this process started
	Commits        uint64 // and has made now

	// News is the sender's view, if the receiver seems to lack it.
	News *view.View

	// The body. At most one of these is set.
	Data       *Data
	Datagram   []byte // the service's
	Ping       *Ping
	Pong       *Pong
	Paxos      *Paxos
	Expiry     *lease.Query
	Admin      *membership.AdminRequest
	AdminReply *membership.AdminReply
	Leave      alg.Session  // this session has stopped for good
	Summons    bool         // News lists the receiver as a member, at the address where it answers
	Behind     peer.StoreID // the receiver's store, which went back in time; News, if any, replaces its history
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
	Unix    time.Duration // the sender's time of day

	Addr    string      // the address dialled, if it was sent to one
	Hears   bool        // the receiver's pongs arrive
	Missing peer.Voters // the voters that the sender does not reach

	Joined     bool // the session is in the sender's view
	Idle       bool // the sender has no lease, and holds nothing
	WantsViews bool // even those that change nothing for clients
	Request    membership.SessionRequest

	Remainders *view.Remainders         // of a voter's promises; nil until it has stored the present members
	Restarted  bool                     // the sender has started from its disk, and knows of no view that notes this
	Quarantine membership.QuarantineAge // as a voter counts it

	LastQuarantine uint64 // of the sender's view
}

// A Pong answers a Ping, and repeats its Session, SentAt and Addr.
type Pong struct {
	Session alg.Session
	SentAt  peer.Time
	Addr    string

	Promised       bool   // the lease is renewed
	MembersVersion uint64 // the promise counts only for those who know of this view
	Refusal        string // why the session can't join

	Node         string
	Unix         time.Duration         // the sender's time of day
	StoreFailing bool                  // as in its status, which no view may be able to carry
	Bootstrap    *membership.Bootstrap // nil if its store has ever had a vote
	Sightings    []Sighting            // of the Ping's missing voters
	Bulletin     []byte                // the service's

	Restarted    bool          // as in a ping
	FoundingWait time.Duration // set while that wait is all that keeps the sender from founding a cluster

	Cause   errs.Cause // of the refusal
	Warning string     // what operators should know of the sender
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
	View    uint64              // the packet is handled only once this view is installed
	News    *view.View          // that view, for a client
	Clock   int64               // the sender's Lamport clock
	Packet  link.Packet[[]byte] // of the service's messages
}
