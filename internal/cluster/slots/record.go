package slots

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/store"
)

// Count is the number of slots.
const Count = 3

var (
	names = [Count]string{"slot-0", "slot-1", "slot-2"}
	addrs = [Count]string{"slot/0", "slot/1", "slot/2"}
)

// Name returns the ID of a slot's member, which is also the key of its record.
func Name(slot int) string { return names[slot] }

// Addr returns what views give as a slot's address, wherever the slot is. No peer list
// can have it.
func Addr(slot int) string { return addrs[slot] }

// At returns the slot that has an address, or -1.
func At(addr string) int { return slices.Index(addrs[:], addr) }

// Members returns the peer list of every node under a registry.
func Members() (members []view.Member) {
	for i := range Count {
		members = append(members, view.Member{ID: Name(i), Addr: Addr(i)})
	}
	return members
}

// A Host is one run of a replica. The zero value is nobody.
type Host struct {
	Incarnation peer.Incarnation
	ID, Addr    string
}

func (h Host) machine() string { return h.Addr[:max(strings.LastIndexByte(h.Addr, ':'), 0)] }

// A Charter is what the first replica fixes for all. The copy in slot 0 counts.
type Charter struct {
	Secret   string
	Lease    time.Duration
	Settings view.Settings
}

// admits returns why a replica with these options can't follow the charter, if it can't.
func (c Charter) admits(options Charter) error {
	if options.Lease != 0 && options.Lease != c.Lease {
		return fmt.Errorf("the registry lease (WithRegistryLease) differs: %v here, %v there", options.Lease, c.Lease)
	}
	_, err := options.Settings.Merge(c.Settings)
	return err
}

// A State says whether a slot's member may be running.
type State uint8

// The states.
const (
	Free    State = iota // its member has stopped
	Claimed              // its host is on probation, and has not started the member
	Running
)

// A Record is a slot as the registry keeps it. It is immutable.
type Record struct {
	Charter Charter
	State   State
	Host    Host // of a free slot, the successor that its last host chose, if any

	// By these its writer knows it again after a lost answer.
	Serial uint64
	SentAt peer.Time

	Replicas int            // how many its host knows of
	Store    []store.Record // the member's, in key order
}

// apply returns a store after a commit.
func apply(records, changes []store.Record) []store.Record {
	next := slices.Concat(changes, records) // the first with each key stays
	slices.SortStableFunc(next, func(a, b store.Record) int { return cmp.Compare(a.Key, b.Key) })
	next = slices.CompactFunc(next, func(a, b store.Record) bool { return a.Key == b.Key })
	return slices.DeleteFunc(next, func(r store.Record) bool { return len(r.Value) == 0 })
}
