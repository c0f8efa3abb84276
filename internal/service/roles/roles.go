// Package roles tells who leads each role. A role is a lock, so exclusion is not this
// package's concern: the holder publishes its term in a directory, and watchers follow it.
//
// It guarantees that a watcher's terms never go back while its session lasts, that a node
// knows of its own terms at once, and that all watchers come to see the term that is live.
package roles

import (
	"fmt"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/directory"
	"github.com/peerlock/peerlock/internal/service/leader"
	"github.com/peerlock/peerlock/internal/service/locks"
)

// linger is how long a watch outlasts its use. One who asks again as soon as a term has ended
// would otherwise hear of that term anew, from members that have yet to learn of its end.
const linger = time.Second

// maxKey has room for a name, and for a shard's number and count.
const maxKey = locks.MaxName + 2*locks.MaxSuffix

var errTooMany = fmt.Errorf("peerlock: this node already watches its limit of %d roles", alg.MaxRequests)

// A Term is what a role's leader publishes under the role's name.
type Term struct {
	Token           int64
	ID, Addr, Label string
}

// A Message is one of the directory of terms.
type Message = directory.Message[Term]

// Config is the identity and effects of Roles.
type Config struct {
	ID          string
	Incarnation peer.Incarnation

	Send func(to alg.Session, m *Message)

	Linger time.Duration // if longer than the default
}

// A watch is this node's knowledge of one role's leader.
type watch struct {
	name    string
	leader  leader.Leader
	newest  int64               // the highest term that it has seen
	changed func(leader.Leader) // nil while it lingers

	until peer.Time
	idle  compact.Element[*watch]
}

type ownTerm struct {
	*Term
	entry directory.ID
}

// Roles is one node's terms and watches.
type Roles struct {
	cfg     Config
	dir     *directory.Directory[Term]
	own     compact.Map[string, ownTerm]
	watches compact.Table[string, watch]
	idle    compact.List[*watch] // those that linger, oldest first
	closed  bool
}

// New returns the roles of a node that has no session yet.
func New(cfg Config) *Roles {
	rs := &Roles{cfg: cfg}
	rs.dir = directory.New(directory.Config[Term]{
		Limit: alg.MaxRequests, Valid: valid, Send: cfg.Send,
		Changed: func(e directory.Entry[Term], _ bool) { rs.review(e.Key) },
	})
	return rs
}

func valid(name string, t *Term) bool {
	return len(name) <= maxKey && (t == nil || t.fits())
}

func (t *Term) fits() bool {
	return len(t.ID) <= view.MaxID && len(t.Addr) <= view.MaxAddr && len(t.Label) <= locks.MaxLabel
}

// Install follows a view that has the node's session.
func (rs *Roles) Install(v *view.View, self alg.Session) { rs.dir.Install(v, self) }

// Receive handles a message.
func (rs *Roles) Receive(from alg.Session, m *Message) { rs.dir.Receive(from, m) }

// Work does up to budget pieces of long work, and returns what is left of the budget.
func (rs *Roles) Work(budget int) int { return rs.dir.Work(budget) }

// Behind reports whether long work is left.
func (rs *Roles) Behind() bool { return rs.dir.Behind() }

// Remembered returns how many terms, watches and entries take room.
func (rs *Roles) Remembered() int { return rs.own.Len() + rs.watches.Len() + rs.dir.Remembered() }

// End follows the end of the session, which ends its terms and its knowledge of others'.
func (rs *Roles) End() {
	rs.dir.End()
	rs.own = compact.Map[string, ownTerm]{}
	for w := range rs.watches.All() {
		w.newest = 0 // the next session may be in another cluster
		w.set(leader.Leader{})
	}
}

// Close tells every watcher that there is no leader, for good.
func (rs *Roles) Close() {
	rs.closed = true
	for w := range rs.watches.All() {
		w.set(leader.Leader{})
	}
}

// Assume announces a term, while this node holds the role's lock under that token.
func (rs *Roles) Assume(name string, token int64, addr, label string) {
	rs.dir.Withdraw(rs.own.Get(name).entry) // of a term that was revoked, and has yet to notice
	t := &Term{token, rs.cfg.ID, addr, label}
	rs.own.Set(name, ownTerm{t, rs.dir.Publish(name, t)})
	rs.review(name)
}

// Resign announces the end of a term, unless that is known.
func (rs *Roles) Resign(name string, token int64) {
	if t := rs.own.Get(name); t.Term != nil && t.Token == token {
		rs.dir.Withdraw(t.entry)
		rs.own.Delete(name)
		rs.review(name)
	}
}

// Watch calls changed with a role's leader as it is known, and then with each change. The zero
// Leader means none. A role has one watcher at a time, which may call only Unwatch.
func (rs *Roles) Watch(name string, changed func(leader.Leader)) error {
	if !rs.dir.Follow(name) {
		return errTooMany
	}
	w := rs.watches.Get(name)
	if w == nil {
		w = rs.watches.Add(name)
		w.name, w.idle.Value = name, w
		rs.review(name)
	}
	w.idle.Remove()
	w.changed = changed
	changed(w.leader)
	return nil
}

// Unwatch ends the calls that Watch began.
func (rs *Roles) Unwatch(now peer.Time, name string) {
	w := rs.watches.Get(name)
	w.changed, w.until = nil, now+max(linger, rs.cfg.Linger)
	rs.idle.Push(&w.idle)
}

// Tick forgets the watches that have lingered.
func (rs *Roles) Tick(now peer.Time) {
	for rs.idle.Len() > 0 && rs.idle.Front().until <= now {
		w := rs.idle.Front()
		w.idle.Remove()
		rs.watches.Delete(w.name)
		rs.dir.Unfollow(w.name)
	}
}

// review picks the highest term, since any lower one has ended. The directory is behind
// on this node's own terms, so it is not asked about those.
func (rs *Roles) review(name string) {
	w := rs.watches.Get(name)
	if w == nil || rs.closed {
		return
	}
	var best leader.Leader
	consider := func(t *Term, self bool) {
		if t != nil && t.Token >= w.newest {
			w.newest, best = t.Token, leader.Leader{ID: t.ID, Addr: t.Addr, Label: t.Label, Term: t.Token, Self: self}
		}
	}
	consider(rs.own.Get(name).Term, true)
	for e := range rs.dir.Entries(name) {
		if !view.Owns(rs.cfg.Incarnation, e.ID.Publisher) {
			consider(e.Value, false)
		}
	}
	w.set(best)
}

// set tells the watcher, if l is news.
func (w *watch) set(l leader.Leader) {
	if l == w.leader {
		return
	}
	w.leader = l
	if w.changed != nil {
		w.changed(l)
	}
}
