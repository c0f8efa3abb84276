package fleet

import (
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

// Size is how many members a fleet has, if it has that many replicas.
const Size = 3

// A Host is one run of a replica.
type Host struct {
	Incarnation peer.Incarnation
	ID          string
	Addr        string // where others reach it, or "" if it never runs a member

	// Machine is the same for replicas that would fail together.
	Machine string
	// Network and Listen say where its port is open. On one Network, only one process can have that.
	Network, Listen string
}

// MemberAddr returns what views give as the address of a member that runs on h. No peer list can have it.
func (h Host) MemberAddr() string { return h.ID + "@" + h.Addr }

// HostAt undoes [Host.MemberAddr], and reports whether addr is of that form.
func HostAt(addr string) (h Host, ok bool) {
	i := strings.LastIndexByte(addr, '@')
	if i < 0 {
		return h, false
	}
	return Host{ID: addr[:i], Addr: addr[i+1:]}, true
}

// An Entry is one member in the record. Only that member writes it, except that anyone may find it stopped.
type Entry struct {
	ID      string // never used again
	Host    Host
	Version uint64 // of the members, at which alone it may be added to them

	Lease, Grace time.Duration
	TTL          time.Duration // the longest lease that it renews
	Backers      []string

	// Renewed is the serial of its last write, and Acknowledged of the last before that which was answered.
	Renewed, Acknowledged uint64

	Stopped bool
}

// Entries is a list of members, oldest first.
type Entries []Entry

// Find returns the entry with that ID, or nil.
func (es Entries) Find(id string) *Entry {
	if i := slices.IndexFunc(es, func(e Entry) bool { return e.ID == id }); i >= 0 {
		return &es[i]
	}
	return nil
}

// with returns the entries, followed by those of more that they lack.
func (es Entries) with(more Entries) Entries {
	listed := func(e Entry) bool { return es.Find(e.ID) != nil }
	return slices.Concat(es, slices.DeleteFunc(slices.Clone(more), listed))
}

func (es Entries) sameIDs(other Entries) bool {
	return slices.EqualFunc(es, other, func(a, b Entry) bool { return a.ID == b.ID })
}

// seeds returns the entries as a peer list.
func (es Entries) seeds() (seeds []view.Member) {
	for _, e := range es {
		seeds = append(seeds, view.Member{ID: e.ID, Addr: e.Host.MemberAddr()})
	}
	return seeds
}

func (es Entries) longestTTL() (ttl time.Duration) {
	for _, e := range es {
		ttl = max(ttl, e.TTL)
	}
	return ttl
}

// A Record is what the registry keeps of a cluster. It is immutable.
type Record struct {
	Generation uint64 // rises with each founding, and with the time of day; 0 before the first
	Serial     uint64 // rises with each write by a member
	Renewer    string // the ID of the member that made the last
	Settings   view.Settings
	Ceiling    int64 // above every token taken by the time of the last renewal; once it has ended, above all
	Replicas   int   // about how many there are, so that each can keep its share of the calls small

	Members  Entries
	Version  uint64  // of the members, in the newest confirmed view by which the list was trimmed
	Former   Entries // taken off the list within a lease, and perhaps alive
	Survivor string  // the one of two members that may go on alone

	// Elsewhere is the members that renew another registry, of which this one is a copy.
	Elsewhere Entries

	// Ended says that every right is over, and Owed for how long leases may outlast them.
	Ended bool
	Owed  time.Duration

	// Waited is for how long the serial has been seen to stand, or the generation to have ended.
	Waited time.Duration
}

// excludes reports whether a member has no part in the record's generation, and never will.
func (r *Record) excludes(e Entry) bool {
	if listed := r.Members.Find(e.ID); listed != nil {
		return listed.Stopped
	}
	return e.Version < r.Version
}

// renews reports whether r is of the same generation as old, and has been renewed since.
func (r *Record) renews(old *Record) bool {
	return r.Generation == old.Generation && r.Serial > old.Serial
}

// hasLost reports whether r is of the same generation as old, and lacks its last renewal. A standby that never
// had that one may have another member's under the same serial.
func (r *Record) hasLost(old *Record) bool {
	return old.renews(r) || r.continues(old) && r.Renewer != old.Renewer
}

// continues reports whether r is of the same generation as old, and has been neither renewed nor ended since.
func (r *Record) continues(old *Record) bool {
	return r.Generation == old.Generation && r.Serial == old.Serial && r.Ended == old.Ended
}

// end returns the record of a generation whose rights are over.
func (r *Record) end(ceiling int64, owed time.Duration) *Record {
	return &Record{
		Generation: r.Generation, Serial: r.Serial, Renewer: r.Renewer, Settings: r.Settings, Ceiling: ceiling,
		Replicas: r.Replicas, Version: r.Version, Ended: true, Owed: owed,
	}
}

// rightsEnd returns for how long the serial must stand until every right is over. The backer is the ID of the
// member that would end the generation, or "".
func (r *Record) rightsEnd(backer string) (wait time.Duration) {
	for _, e := range slices.Concat(r.Members, r.Elsewhere) {
		switch {
		case e.Stopped || e.ID == backer:
		case slices.Contains(e.Backers, backer):
			wait = max(wait, e.Lease)
		default:
			wait = max(wait, span(e.Lease, e.Grace))
		}
	}
	return wait
}

// applicant returns the entry that may yet be added to the members of that version, or nil.
func (r *Record) applicant(version uint64) *Entry {
	if i := slices.IndexFunc(r.Members, func(e Entry) bool { return e.Version >= version }); i >= 0 {
		return &r.Members[i]
	}
	return nil
}

// voters returns the entries of a view's members.
func (r *Record) voters(v *view.View) Entries {
	return slices.DeleteFunc(slices.Clone(r.Members), func(e Entry) bool { return v.Member(e.ID) == nil })
}

// on counts the entries on a host's machine.
func (es Entries) on(h Host) (count int) {
	for _, e := range es {
		if e.Host.Machine == h.Machine {
			count++
		}
	}
	return count
}
