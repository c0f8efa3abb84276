package once

import (
	"fmt"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

// maxCalls bounds a member's calls of the registry, which the service and the cluster's own
// renewals need too. The SQL registries allow twice as many.
const maxCalls = 4

// A Store is a registry as a state machine uses it. Each call is answered once, within a later
// step. After an error, a swap may still happen at any time.
type Store interface {
	Get(key string, done func(value []byte, version string, err error))
	Swap(key, version string, value []byte, done func(conflict bool, err error))
}

// KeeperConfig is a Keeper's inputs and effects.
type KeeperConfig struct {
	Store Store
	View  func() *view.View
	Send  func(to alg.Session, m *Message)
}

// A Keeper is a member's side under a registry: it reads and writes the records there for those
// who ask. All the requests that wait for one key share a read and a write. It remembers nothing
// of the records, so any member can stand in for any other.
type Keeper struct {
	cfg     KeeperConfig
	waiting [keyCount]inbox
	busy    [keyCount]bool
	calls   int
	turn    int // the key to look at next, so that none is starved
}

// NewKeeper returns a Keeper with nothing to do.
func NewKeeper(cfg KeeperConfig) *Keeper { return &Keeper{cfg: cfg} }

// Receive takes those of a node's requests that are for the member with that store.
func (k *Keeper) Receive(self peer.StoreID, m *Message) {
	for _, q := range m.inquiries() {
		if q.Server == self {
			k.waiting[q.part()].add(q)
		}
	}
	k.startRounds()
}

func (k *Keeper) startRounds() {
	for looked := 0; looked < keyCount && k.calls < maxCalls; looked++ {
		part := k.turn
		k.turn = (k.turn + 1) % keyCount
		if !k.busy[part] && len(k.waiting[part].inquiries) > 0 {
			k.busy[part] = true
			k.calls++
			r := &round{keeper: k, part: part, inquiries: k.waiting[part].take()}
			k.cfg.Store.Get(keyOf(part), r.got)
		}
	}
}

// A round is one read of a key, and perhaps a write. It serves only the requests that came before
// the read, since the key may have changed after it.
type round struct {
	keeper    *Keeper
	part      int
	inquiries []inquiry
}

func (r *round) got(value []byte, version string, err error) {
	var before table
	if err == nil {
		before, err = decode(value)
	}
	if err != nil {
		r.end(func(q *Request) Reply { return r.failure(q, err) })
		return
	}
	// A write that is found to have happened is made again. Only the registry's answer to a write
	// shows that it will last: a database may show a commit that its standby lacks.
	needsWrite := func(q inquiry) bool {
		verdict := before.judge(&q.Request)
		return q.changes() && (verdict == pending || verdict == Done)
	}
	if !slices.ContainsFunc(r.inquiries, needsWrite) {
		r.end(func(q *Request) Reply { return before.answer(q, r.keeper.cfg.View()) })
		return
	}
	after := before.next(before.version+1, r.inquiries)
	r.keeper.cfg.Store.Swap(keyOf(r.part), version, encode(after), func(conflict bool, err error) {
		r.end(func(q *Request) Reply {
			switch {
			case conflict:
				return Reply{Verdict: pending}
			case err == nil:
				return after.answer(q, r.keeper.cfg.View())
			case q.changes():
				return r.failure(q, err)
			}
			return before.answer(q, r.keeper.cfg.View())
		})
	})
}

func (r *round) failure(q *Request, err error) Reply {
	trouble := fmt.Sprintf("the registry's key %q can't be used: %v", keyOf(r.part), err)
	return Reply{ID: q.ID, Verdict: Failed, Trouble: bounded(trouble, maxTrouble)}
}

// end answers the requests, and leaves those that are still pending to the next round.
func (r *round) end(answer func(*Request) Reply) {
	k := r.keeper
	var out outbox
	for _, q := range r.inquiries {
		if reply := answer(&q.Request); reply.Verdict == pending {
			k.waiting[r.part].add(q)
		} else {
			out.add(q.from, reply)
		}
	}
	out.flush(k.cfg.Send)
	k.busy[r.part] = false
	k.calls--
	k.startRounds()
}
