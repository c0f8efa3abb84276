package ledger

import (
	"encoding/binary"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/journal"
)

// Quiet is how long a session's wide record outlasts its last new name, at a coordinator
// that sees all names. It exceeds Linger, so the session's votes are listed by then.
const Quiet = 2 * Linger

// MaxQuiet is the longest that it does so, at one that sees few.
const MaxQuiet = 20 * time.Second

// A wide record says that a session may have votes which are not listed by name.
type wide struct {
	session alg.Session
	key     uint64
	written journal.Ticket
	usedAt  time.Duration
	place   compact.Element[*wide] // in wides.byUse, unless it is inherited

	// inherited is set while the record stands for an earlier process's votes, which
	// this one can't list.
	inherited bool
}

// wides is a ledger's wide records.
type wides struct {
	bySession compact.Table[alg.Session, wide]
	byUse     compact.List[*wide] // least recently used first
	quiet     time.Duration

	erasure journal.Ticket // the commit that erases the latest to go
	erased  int            // how many that have gone may still be on disk until then
}

func (ws *wides) add(s alg.Session, key uint64) *wide {
	w := ws.bySession.Add(s)
	w.session, w.key, w.place.Value = s, key, w
	return w
}

func (ws *wides) use(w *wide, now time.Duration) {
	if !w.inherited {
		w.usedAt = now
		ws.byUse.Push(&w.place)
	}
}

// SetShare says that this is one of seats coordinators, of which each name has replicas.
// The fewer names it sees, the longer it takes to tell that a session has gone quiet.
func (l *Ledger) SetShare(replicas, seats int) {
	extra := 2 * Quiet * time.Duration(max(seats-replicas, 0)) / time.Duration(max(replicas, 1))
	l.wides.quiet = min(Quiet+extra, MaxQuiet)
}

// ListAll makes Sweep replace the wide records now, and starts no more. It is for a member
// that is about to exit, so that its next process can list the votes that it gave.
func (l *Ledger) ListAll() { l.exiting = true }

// widen starts a wide record for s.
func (l *Ledger) widen(s alg.Session) *wide {
	w := l.wides.add(s, l.newKey())
	w.written = l.journal.Put(w.key, binary.BigEndian.AppendUint64(nil, uint64(s)))
	return w
}

// narrowDue reports whether a session has gone quiet. A record that is not yet on disk
// stays, so that a stalled disk costs bounded memory.
func (l *Ledger) narrowDue() bool {
	if l.wides.byUse.Len() == 0 {
		return false
	}
	w := l.wides.byUse.Front()
	quiet := (w.usedAt + l.wides.quiet).Truncate(sweepGap) <= l.now
	return (l.exiting || quiet) && l.journal.Durable(w.written)
}

// narrow erases the oldest wide record. The journal keeps order, so the names that
// replace it reach the disk no later.
func (l *Ledger) narrow() {
	ws := &l.wides
	w := ws.byUse.Front()
	w.place.Remove()
	ws.bySession.Delete(w.session)
	ws.erased = l.erasing() + 1
	ws.erasure = l.journal.Put(w.key, nil)
}

func (l *Ledger) erasing() int {
	if l.journal.Durable(l.wides.erasure) {
		return 0
	}
	return l.wides.erased
}

// Unlisted reports whether an earlier process may have given s votes that Recovered
// does not visit.
func (l *Ledger) Unlisted(s alg.Session) bool {
	w := l.wides.bySession.Get(s)
	return w != nil && w.inherited
}

// Resolve lets the inherited wide record of s go, if there is one. The session must have
// declared what it holds, or have died.
func (l *Ledger) Resolve(s alg.Session) {
	if w := l.wides.bySession.Get(s); w != nil && w.inherited {
		w.inherited = false
		l.wides.use(w, l.now)
	}
}

// ResolveFunc is Resolve for each session that done accepts.
func (l *Ledger) ResolveFunc(done func(alg.Session) bool) {
	for w := range l.wides.bySession.All() {
		if w.inherited && done(w.session) {
			l.Resolve(w.session)
		}
	}
}
