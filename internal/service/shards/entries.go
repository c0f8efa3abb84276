package shards

import (
	"fmt"
	"strconv"

	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/directory"
	"github.com/peerlock/peerlock/internal/service/locks"
	"github.com/peerlock/peerlock/internal/service/roles"
)

// MaxCount is the most shards in a group.
const MaxCount = 1 << countBits

const countBits = 14

// A Group is a name's shards, as one caller counts them.
type Group struct {
	Name  string
	Count int
}

// LockName returns the name of a shard's lock. It leaves the count out, so that the shard's tokens
// rise when that changes.
func (g Group) LockName(shard int) string { return g.Name + "/" + strconv.Itoa(shard) }

// OwnerKey returns the key under which a shard's owner is published. It has the count, so that a
// caller with another is never sent to a node that does not own its key.
func (g Group) OwnerKey(shard int) string { return g.LockName(shard) + "/" + strconv.Itoa(g.Count) }

func (g Group) fits() bool { return len(g.Name) <= locks.MaxName && validCount(g.Count) }

func validCount(count int) bool { return 1 <= count && count <= MaxCount }

// A Message is for one of this package's two directories. These structs are positional on the wire,
// so only append to their fields.
type Message struct {
	Board  *directory.Message[Entry]
	Owners *roles.Message
}

// An Entry has one field set, according to its key.
type Entry struct {
	Offer *Offer
	Order *Order
	Tally *Tally
}

// An Offer is what a worker tells its group's planner. Its entry's ID names the worker for one session.
type Offer struct {
	Count int
	Since int64 // the Lamport clock when it was first published
	Ready bool  // the worker is inside the interlock
	Share Share // from its last order
	Hung  Share // shards that it can't start, since a function that has lost them ignores its context
}

// An Order is what a planner tells one worker.
type Order struct {
	Term     int64 // the token of the planner's lock
	Admitted bool  // the worker's count is the one in force
	Other    int   // another count that some worker has, or 0
	Share    Share
}

// A Tally is what a worker tells operators.
type Tally struct {
	Group    Group
	ID       string // of its node
	Admitted bool   // as in its last order
	Other    int

	Share int // how many shards it should own
	Owned int // of those, how many have their function running
	Stuck int // functions that still run a TTL after they were told to stop
}

// Problem says what an operator should know of the worker, or returns "".
func (t Tally) Problem() string {
	if t.Stuck > 0 {
		return fmt.Sprintf("the functions of %d of its shards still run a TTL after they were told to stop", t.Stuck)
	}
	return t.Disagreement()
}

// Disagreement says what follows from another count in the worker's group, or returns "".
func (t Tally) Disagreement() string {
	switch {
	case t.Other == 0:
		return ""
	case t.Admitted:
		return fmt.Sprintf("a node with the count %d gets no shards until those with the count %d have stopped",
			t.Other, t.Group.Count)
	}
	return fmt.Sprintf("its count is %d, so it gets no shards until the nodes with the count %d have stopped",
		t.Group.Count, t.Other)
}

// The directory's keys. Their first letters keep them apart.
const talliesKey = "t"

func offersKey(group string) string { return "g" + group }

func ordersKey(worker directory.ID) string {
	return fmt.Sprintf("w%d.%d", worker.Publisher, worker.Serial)
}

// valid reports whether an entry is of a size to keep, and is what its key calls for.
func valid(key string, e *Entry) bool {
	switch {
	case len(key) > 1+locks.MaxName:
		return false
	case e == nil:
		return true
	case key == "":
		return false
	case key == talliesKey:
		return *e == Entry{Tally: e.Tally} && e.Tally != nil && e.Tally.Group.fits() && len(e.Tally.ID) <= view.MaxID
	case key[0] == 'g':
		return *e == Entry{Offer: e.Offer} && e.Offer != nil && e.Offer.fits()
	}
	return *e == Entry{Order: e.Order} && e.Order != nil && e.Order.Share.fits()
}

func (s Share) fits() bool { return len(s) <= MaxCount }

func (o *Offer) fits() bool { return validCount(o.Count) && o.Share.fits() && o.Hung.fits() }
