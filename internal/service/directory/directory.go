// Package directory lets a session publish small entries under keys, and tells those who
// follow a key of each change. Nobody polls, and nothing is stored.
//
// Each member's session keeps a copy. Publishers and followers talk to all of them, and
// repeat themselves to one that is new in a view. A follower believes a majority, so a
// silent member delays nothing, and one that lags can't bring back what was withdrawn.
//
// It guarantees that once messages flow, a follower sees exactly the entries that live
// sessions have published and not withdrawn. Until then it may lag. It assumes that
// messages arrive once and in order, and that views drop the sessions that are dead.
package directory

import (
	"maps"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/view"
)

// An ID names an entry for ever. The zero value names none.
type ID struct {
	Publisher alg.Session
	Serial    int64
}

// An Entry is a value that a session has published. The value never changes, but may be replaced.
type Entry[V any] struct {
	ID    ID
	Key   string
	Value *V

	Revision int64 // how often its value has been replaced
}

// An Op says what a message means. The values are part of the wire format.
type Op uint8

// The operations.
const (
	// To a member.
	Publish  Op = iota + 1 // keep this entry, or this revision of it
	Withdraw               // drop it
	Follow                 // tell me of the entries under this key
	Unfollow               // no longer

	// From a member to a follower.
	Added
	Removed

	// Through a member, because clients can't reach each other.
	Query   // does your entry still stand?
	Confirm // it does

	Sync   // to a member: answer once you have listed the keys that I follow
	Synced // and so I have all that you sent before
)

// A Message goes between a member's session and another. Its receiver must not change it.
type Message[V any] struct {
	Op    Op
	Entry Entry[V]
	// Serial tells one following of a key, one query or one sync from the asker's earlier ones.
	Serial int64
	Asker  alg.Session // of a query
}

// Config is a Directory's limits, inputs and effects.
type Config[V any] struct {
	// Limit is how many entries a session may publish, how many it may see, and how many
	// keys it may follow.
	Limit int
	// Valid reports whether a key, and the value if there is one, are of a size to keep.
	Valid func(key string, value *V) bool

	Send func(to alg.Session, m *Message[V])
	// Changed reports that an entry under a followed key has appeared, been revised, or is gone.
	// It may call Follow.
	Changed func(e Entry[V], there bool)

	// Stands has the last word on whether one of this session's entries is still true,
	// and Confirmed takes such answers to Query. Both may be nil if nobody queries.
	Stands    func(*V) bool
	Confirmed func(id ID, serial int64)
}

// A Directory is one node's part as publisher, follower and member.
type Directory[V any] struct {
	cfg     Config[V]
	self    alg.Session   // 0 without a session
	members []alg.Session // the latest of each
	serial  int64
	tasks   compact.Tasks

	published compact.Table[ID, Entry[V]]
	follows   compact.Table[string, follow[V]]
	records   int        // in all follows
	mirror    *mirror[V] // nil on a client

	lastSync int64
	synced   map[alg.Session]int64 // the last that each member has answered
}

// New returns a directory that has no session yet.
func New[V any](cfg Config[V]) *Directory[V] { return &Directory[V]{cfg: cfg} }

// Install follows a view that has the node's session.
func (d *Directory[V]) Install(v *view.View, self alg.Session) {
	d.self = self
	if d.mirror == nil && v.Session(self).Store != 0 {
		d.mirror = &mirror[V]{cfg: &d.cfg, tasks: &d.tasks}
	}
	if d.mirror != nil {
		d.mirror.prune(v.Has)
	}
	var members, newcomers []alg.Session
	for _, m := range v.Members {
		if s := v.Latest(m); s != nil {
			members = append(members, s.ID)
			if !slices.Contains(d.members, s.ID) {
				newcomers = append(newcomers, s.ID)
			}
		}
	}
	if slices.Equal(members, d.members) {
		return
	}
	d.members = members
	maps.DeleteFunc(d.synced, func(s alg.Session, _ int64) bool { return !slices.Contains(members, s) })
	if d.published.Len() > 0 && len(newcomers) > 0 {
		d.tasks.Add(d.published.Walk(func(e *Entry[V]) { d.tell(newcomers, Message[V]{Op: Publish, Entry: *e}) }))
	}
	if d.follows.Len() > 0 {
		d.tasks.Add(d.follows.Walk(func(f *follow[V]) {
			d.tell(newcomers, f.message(Follow))
			for r := range f.records.All() {
				d.review(f, r)
			}
		}))
	}
	if d.lastSync != 0 {
		d.sendSync(newcomers)
	}
}

// End follows the end of the session, and calls nothing. What it published and saw is gone.
// The next session follows the same keys.
func (d *Directory[V]) End() {
	for f := range d.follows.All() {
		f.records = compact.Table[ID, record[V]]{}
	}
	*d = Directory[V]{cfg: d.cfg, serial: d.serial, follows: d.follows}
}

// Work does up to budget pieces of long work, and returns what is left of the budget.
func (d *Directory[V]) Work(budget int) int { return d.tasks.Run(budget) }

// Behind reports whether long work is left.
func (d *Directory[V]) Behind() bool { return d.tasks.Pending() }

// Remembered returns how many entries, keys and accounts take room.
func (d *Directory[V]) Remembered() int {
	n := d.published.Len() + d.follows.Len()
	if d.mirror != nil {
		n += d.mirror.topics.Len() + d.mirror.accounts.Len()
	}
	return n
}

// Room returns how many more entries may be published, which is none without a session.
func (d *Directory[V]) Room() int {
	if d.self == 0 {
		return 0
	}
	return d.cfg.Limit - d.published.Len()
}

// Publish adds an entry, for which there must be room.
func (d *Directory[V]) Publish(key string, value *V) ID {
	d.serial++
	e := Entry[V]{ID: ID{d.self, d.serial}, Key: key, Value: value}
	*d.published.Add(e.ID) = e
	d.tell(d.members, Message[V]{Op: Publish, Entry: e})
	return e.ID
}

// Withdraw removes one of this session's entries, if it is there.
func (d *Directory[V]) Withdraw(id ID) {
	if d.published.Get(id) != nil {
		d.published.Delete(id)
		d.tell(d.members, Message[V]{Op: Withdraw, Entry: Entry[V]{ID: id}})
	}
}

// Query asks an entry's publisher whether it still stands. Only a yes is answered, perhaps
// more than once. A change of members may lose the question or the answer.
func (d *Directory[V]) Query(id ID, serial int64) {
	d.tell(d.members, Message[V]{Op: Query, Entry: Entry[V]{ID: id}, Serial: serial, Asker: d.self})
}

// Sync starts a round trip to each member, for Synced to ask about while the session lasts.
func (d *Directory[V]) Sync() (serial int64) {
	if d.synced == nil {
		d.synced = make(map[alg.Session]int64)
	}
	d.serial++
	d.lastSync = d.serial
	d.sendSync(d.members)
	return d.serial
}

// sendSync waits behind the long work, which may still be telling a new member what the answer must cover.
func (d *Directory[V]) sendSync(to []alg.Session) {
	m := Message[V]{Op: Sync, Serial: d.lastSync}
	d.tasks.Then(func() { d.tell(to, m) })
}

// Synced reports whether every member has had all that this session sent before a Sync.
func (d *Directory[V]) Synced(serial int64) bool {
	return !slices.ContainsFunc(d.members, func(s alg.Session) bool { return d.synced[s] < serial })
}

func (d *Directory[V]) tell(to []alg.Session, m Message[V]) {
	for _, s := range to {
		d.cfg.Send(s, &m)
	}
}

// Receive handles a message.
func (d *Directory[V]) Receive(from alg.Session, m *Message[V]) {
	id := m.Entry.ID
	switch {
	case d.self == 0 || !d.cfg.Valid(m.Entry.Key, m.Entry.Value):
	case m.Op == Added || m.Op == Removed:
		d.onNews(from, m)
	case m.Op == Synced && m.Serial <= d.lastSync && d.synced != nil:
		d.synced[from] = m.Serial
	case (m.Op == Query || m.Op == Confirm) && d.cfg.Stands == nil: // nobody queries this directory
	case m.Op == Query && id.Publisher == d.self:
		if e := d.published.Get(id); e != nil && d.cfg.Stands(e.Value) {
			d.cfg.Send(from, &Message[V]{Op: Confirm, Entry: Entry[V]{ID: id}, Serial: m.Serial, Asker: m.Asker})
		}
	case m.Op == Confirm && m.Asker == d.self:
		d.cfg.Confirmed(id, m.Serial)
	case d.mirror != nil:
		d.mirror.receive(from, m)
	}
}
