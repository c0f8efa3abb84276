package locks

import (
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/service/control"
)

// A Caller hears what becomes of a Call. It must not call the Table.
type Caller interface {
	// Granted hands over the lock.
	Granted(token int64)

	// Failed ends the wait, or the lock if it was granted.
	Failed(err error)
}

// A Call is one call for a lock, and then the lock. It is used once.
type Call struct {
	Name, Label string
	Kind        Kind
	Shared, Try bool
	Nested      bool // a holder waits for it, so it goes on while the table drains
	// Of a part on a semaphore's second name: the weight that its claim asks for, and its own once it is granted.
	claims, weight uint16
	wanted         bool // another call has waited for it while it held
	Caller         Caller
	onWanted       func()

	// Parts is set if the call is for several names, or for a semaphore's permits.
	Parts *Parts

	queue *queue // nil once the call has ended, and in one that has Parts
	place compact.Element[*Call]
	// Until it is granted, these are the Lamport clock and the time at which the
	// call arrived. Then they are its token and the time of the grant.
	clock int64
	at    peer.Time
}

func (c *Call) holds() bool { return c.queue != nil && c.queue.holders.Has(&c.place) }

// granted reports whether c holds, be it a plain call or one with parts.
func (c *Call) granted() bool { return c.holds() || c.Parts != nil && c.Parts.state == holding }

// whole returns the call that c is a part of, or else c.
func (c *Call) whole() *Call {
	if p, ok := c.Caller.(*part); ok {
		return p.of.call
	}
	return c
}

// A Holder describes a held lock, or with no token a call that waits.
type Holder struct {
	Name, ID, Label string
	Kind            Kind
	Token           int64
	Since           peer.Time // by this node's clock
	Shared          bool
	Weight, Size    int // of a call for a semaphore
}

// Holding returns what a message says about h, beside its name and mode.
func (h Holder) Holding(now peer.Time) control.Holding {
	return control.Holding{
		ID: h.ID, Token: h.Token, Age: now - h.Since,
		Label: h.Label, Kind: uint8(h.Kind), Weight: h.Weight, Size: h.Size,
	}
}

// Described undoes [Holder.Holding].
func Described(name string, shared bool, h *control.Holding, now peer.Time) Holder {
	return Holder{
		Name: name, ID: h.ID, Label: h.Label[:min(len(h.Label), MaxLabel)], Kind: Kind(h.Kind),
		Token: h.Token, Since: now - h.Age, Shared: shared, Weight: h.Weight, Size: h.Size,
	}
}
