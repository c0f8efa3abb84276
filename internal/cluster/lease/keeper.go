package lease

import (
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

// KeeperConfig is a Keeper's identity, inputs and effects.
type KeeperConfig struct {
	Self peer.Incarnation
	TTL  time.Duration

	// Warning returns how long it may take to tell every holder that the session is over.
	Warning func() time.Duration
	// Ended must tell them.
	Ended func()
}

// A Keeper is a node's own place in the cluster. It runs one session after another: each
// gets a lease, joins a view, and ends.
//
// It guarantees that a session never comes back once its lease has run out or a view
// has dropped it, and that the members hear of its end only after its holders have had
// time to stop. It assumes that Check is called before anything else in each step.
type Keeper struct {
	cfg    KeeperConfig
	serial uint64

	id     alg.Session // 0 once the node has left
	lease  *Holder
	joined bool

	ended  alg.Session // the last to end, in this process or the one before
	tellAt peer.Time   // when the members may hear of that
}

// NewKeeper starts a process's first session. Ended is the last one that an earlier process
// left cleanly, if any.
func NewKeeper(cfg KeeperConfig, ended alg.Session) *Keeper {
	k := &Keeper{cfg: cfg, ended: ended}
	k.start()
	return k
}

func (k *Keeper) start() {
	k.serial++
	k.id, k.lease = alg.Session(uint64(k.cfg.Self)+k.serial), NewHolder(k.cfg.TTL)
}

// ID returns the session, whether or not it has joined.
func (k *Keeper) ID() alg.Session { return k.id }

// Joined returns the session, or 0 if it is not in the view.
func (k *Keeper) Joined() alg.Session {
	if !k.joined {
		return 0
	}
	return k.id
}

// MayJoin reports whether the session should ask to join. Without a lease, it could be
// proved expired before it had begun.
func (k *Keeper) MayJoin() bool { return k.lease.Expiry() != 0 && !k.joined }

// Deadline returns when the session ends unless it is renewed, or 0. That is early
// enough for the last holder to hear within the lease.
func (k *Keeper) Deadline() peer.Time {
	if k.lease.Expiry() == 0 {
		return 0
	}
	return k.lease.Expiry() - k.warning()
}

// warning is bounded, or the lease would be too short to renew.
func (k *Keeper) warning() time.Duration { return min(k.cfg.Warning(), k.cfg.TTL/2) }

// Idle reports whether the node has no lease, and the holders of its last have had time to stop.
func (k *Keeper) Idle(now peer.Time) bool { return k.lease.Expiry() == 0 && now >= k.tellAt }

// RenewedSince reports whether a majority has answered a ping sent at t or later.
func (k *Keeper) RenewedSince(t peer.Time) bool { return k.lease.RenewedSince(t) }

// Promised takes a voter's promise to a session, and reports whether that extends the lease.
func (k *Keeper) Promised(now peer.Time, to alg.Session, by peer.StoreID, askedAt peer.Time, voters peer.Voters) bool {
	return to == k.id && askedAt <= now && k.lease.Promised(now, by, askedAt, voters)
}

// Check ends the session if its deadline has passed.
func (k *Keeper) Check(now peer.Time) {
	if deadline := k.Deadline(); deadline != 0 && now >= deadline {
		k.End(now)
	}
}

// Install follows a new view, which may admit, evict or drop the session. The promises that it
// has may be a majority of that view's members, though they were none of the last.
func (k *Keeper) Install(now peer.Time, v *view.View) {
	k.lease.count(now, view.Voters(v.Members))
	s := v.Session(k.id)
	k.joined = k.joined || s != nil // even if it is evicted at once, the members must hear of its end
	if k.joined && (s == nil || s.Evicting || outlivesItsSuccessor(v, s)) {
		k.End(now)
	}
}

// outlivesItsSuccessor reports whether a copy of the session's member has joined after it, and is gone. A session
// never speaks for its member again, so only a new one can take up the member's seat and rank.
func outlivesItsSuccessor(v *view.View, s *view.Session) bool {
	m := v.Voter(s.Store)
	return m != nil && v.Latest(*m) == nil
}

// End ends the session and starts the next, unless the node has left. It gives the
// holders the lease's margin to stop before it tells the members, as an expiry
// that the members noticed by themselves would.
func (k *Keeper) End(now peer.Time) {
	if k.id == 0 {
		return
	}
	k.stop(now + k.warning() + Margin(k.cfg.TTL))
	k.start()
}

// Leave ends the session at once, and starts no other.
func (k *Keeper) Leave(now peer.Time) { k.stop(now) }

func (k *Keeper) stop(tellAt peer.Time) {
	id, joined := k.id, k.joined
	k.id, k.joined, k.lease = 0, false, NewHolder(k.cfg.TTL)
	if joined {
		k.ended, k.tellAt = id, tellAt
		k.cfg.Ended()
	}
}

// Ended returns the last session to end, and when the members may be told, so that they
// need not wait for its lease.
func (k *Keeper) Ended() (s alg.Session, tellAt peer.Time) { return k.ended, k.tellAt }
