package locks

import (
	"slices"

	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster/lease"
)

// A revocation is a hold that has been told that it is over, and has until then to unlock.
type revocation struct {
	call     *Call
	until    peer.Time
	released func()
}

// Revoke returns a task that ends this node's holds of a name under one token, and then calls
// done once they are released. A holder gets as long to stop as at the end of a lease.
func (t *Table) Revoke(name string, token int64, done func([]Holder)) compact.Task {
	var calls []*Call
	find := t.walk(name, false, func(c *Call) {
		if c.clock == token {
			calls = append(calls, c)
		}
	})
	return func() bool {
		if more := find(); more {
			return true
		}
		var holders []Holder
		calls = slices.DeleteFunc(calls, (*Call).over)
		left := len(calls)
		for _, c := range calls {
			holders = append(holders, c.describe(t.cfg.ID))
			c = c.whole()
			t.revoked = append(t.revoked, revocation{c, t.now + lease.Margin(t.cfg.TTL), func() {
				left--
				if left == 0 {
					done(holders)
				}
			}})
			if c.Parts != nil && c.Parts.state < holding {
				c.Parts.fail(errs.ErrRevoked)
			} else {
				c.Caller.Failed(errs.ErrRevoked)
			}
		}
		if left == 0 {
			done(nil)
		}
		return false
	}
}

// over reports whether a call that was started has ended.
func (c *Call) over() bool {
	return c.queue == nil && (c.Parts == nil || c.Parts.state >= failed)
}

func (t *Table) releaseRevoked() {
	t.revoked = slices.DeleteFunc(t.revoked, func(r revocation) bool {
		if !r.call.over() && t.now < r.until {
			return false
		}
		t.Unlock(r.call)
		r.released()
		return true
	})
}
