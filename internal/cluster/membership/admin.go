package membership

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
)

// connectTime is how long an operation waits for a silent node before it is refused.
const connectTime = 2500 * time.Millisecond

var errNoMajorityLeft = errors.New(
	"that would leave no live majority; first bring back or remove the members that are down")

// An AdminKind is something that an operator can ask for.
type AdminKind uint8

// The kinds of admin request.
const (
	Add         AdminKind = iota + 1 // a member, or a new address for one
	Remove                           // a member
	Evict                            // a node's sessions
	EvictAll                         // every session, because the member with that ID may have voted twice
	ListClients                      // which changes nothing; a client's own view omits the others
	Void                             // only the version of the members, which voids earlier requests to change them
)

// An AdminRequest asks the members for a view. Its sender repeats it until it is done.
type AdminRequest struct {
	Kind     AdminKind
	ID, Addr string
	Store    peer.StoreID
	// Version keeps a late copy from undoing what came after. A member change is void
	// unless this is the version of the members. An eviction spares the sessions that
	// joined after the view with this number.
	Version uint64
	Serial  uint64
}

func (r AdminRequest) evicts(s view.Session) bool {
	return (r.Kind == Evict && s.Node == r.ID || r.Kind == EvictAll) && s.Joined <= r.Version
}

func (r AdminRequest) isEviction() bool { return r.Kind == Evict || r.Kind == EvictAll }

func (r AdminRequest) awaitsReply() bool { return r.isEviction() || r.Kind == ListClients }

// An AdminReply answers an eviction, or lists the clients.
type AdminReply struct {
	Serial    uint64
	Remaining bool // some of its sessions are still in the view
	Clients   []view.Client
}

type operation struct {
	AdminRequest
	done              func(error)
	listed            func([]view.Client) // in its place, for ListClients
	started, resendAt peer.Time
	found             bool // an eviction has met a session
}

// AdminConfig is an Admin's inputs and effects.
type AdminConfig struct {
	// RenewedSince reports whether a majority has answered a ping sent at t or later.
	RenewedSince func(t peer.Time) bool
	// Send sends a request to the members.
	Send func(AdminRequest)
	// Requery tells a newcomer the view, and asks it for a fresh profile.
	Requery func(newcomer peer.Process, addr string)
}

// An Admin sees this node's admin requests through.
type Admin struct {
	cfg     AdminConfig
	serial  uint64
	pending []*operation
}

// NewAdmin returns an Admin with nothing to do.
func NewAdmin(cfg AdminConfig) *Admin { return &Admin{cfg: cfg} }

// Start starts an operation, and calls done when it ends. One that is cancelled may
// still take effect.
func (a *Admin) Start(now peer.Time, req AdminRequest, done func(error)) (cancel func()) {
	a.serial++
	req.Serial = a.serial
	op := &operation{AdminRequest: req, done: done, started: now}
	a.pending = append(a.pending, op)
	return func() { a.remove(op) }
}

// ListClients asks the members for their clients, and calls done with the first answer.
func (a *Admin) ListClients(now peer.Time, done func([]view.Client)) (cancel func()) {
	cancel = a.Start(now, AdminRequest{Kind: ListClients}, nil)
	a.pending[len(a.pending)-1].listed = done
	return cancel
}

func (a *Admin) remove(op *operation) {
	a.pending = slices.DeleteFunc(a.pending, func(other *operation) bool { return other == op })
}

func (a *Admin) finish(op *operation, err error) {
	a.remove(op)
	op.done(err)
}

// Busy reports whether an operation is pending.
func (a *Admin) Busy() bool { return len(a.pending) > 0 }

// Newcomers returns the addresses of the members that are to be added.
func (a *Admin) Newcomers() (addrs []string) {
	for _, op := range a.pending {
		if op.Kind == Add {
			addrs = append(addrs, op.Addr)
		}
	}
	return addrs
}

// Run finishes, refuses or repeats each operation.
func (a *Admin) Run(f Facts) {
	for _, op := range slices.Clone(a.pending) {
		if op.Kind == Remove && f.Lost() { // no majority is left to renew or refuse, and the founding may wait for this
			a.send(f, op, f.View.MembersVersion)
			continue
		}
		if op.Version == 0 && !a.cfg.RenewedSince(op.started) {
			continue // the view may be stale
		}
		if op.awaitsReply() {
			a.send(f, op, cmp.Or(op.Version, f.View.Number))
			continue
		}
		done, obstacle := op.review(f)
		c, _ := f.Peers.At(op.Addr)
		// A refusal must be final. So it does not come on a moment's silence, nor while the members
		// may still act on a copy of the request, nor from a node that is cut off.
		mayRefuse := f.Now >= max(op.started+connectTime, op.resendAt+lease.Silence(f.TTL)) && f.Quorum()
		switch {
		case done && f.View.Confirmed():
			a.finish(op, nil)
		case obstacle != nil && mayRefuse:
			a.finish(op, obstacle)
		case done || obstacle != nil:
		case op.Kind != Add || f.View.IsVoter(c.Store) || f.stillNew(c.Profile):
			a.send(f, op, f.View.MembersVersion)
		case f.Now >= op.resendAt:
			op.resendAt = f.Now + lease.Tick(f.TTL)
			a.cfg.Requery(c.Process, op.Addr)
		}
	}
}

func (a *Admin) send(f Facts, op *operation, version uint64) {
	if op.Version != version || f.Now >= op.resendAt {
		op.Version, op.resendAt = version, f.Now+lease.Tick(f.TTL)
		a.cfg.Send(op.AdminRequest)
	}
}

// Receive takes a member's reply.
func (a *Admin) Receive(v *view.View, r *AdminReply) {
	i := slices.IndexFunc(a.pending, func(op *operation) bool { return op.awaitsReply() && op.Serial == r.Serial })
	if i < 0 {
		return
	}
	switch op := a.pending[i]; {
	case op.Kind == ListClients:
		a.remove(op)
		op.listed(r.Clients)
	case r.Remaining:
		op.found = true
	case op.found || v.Member(op.ID) != nil:
		a.finish(op, nil)
	default:
		a.finish(op, errors.New("no node has that ID; give a member's, or that of a lock's holder"))
	}
}

// Follow carries the pending operations over to a view of another history. Members ignore
// a request from a view later than theirs.
func (a *Admin) Follow(v *view.View) {
	for _, op := range a.pending {
		op.Version = min(op.Version, v.Number)
	}
}
