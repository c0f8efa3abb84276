package driver

import (
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/cluster"
	"github.com/peerlock/peerlock/internal/host/config"
)

// faults is a Driver as package peerlocktest sees it.
type faults struct{ driver *Driver }

// Faults returns the means to break the node.
func (d *Driver) Faults() config.Faults { return faults{d} }

func (f faults) Tokens(name string) (tokens []int64) {
	receiver(f).step(func(d *Driver) {
		finish(d.node.Service.ListOwn(name, false, func(h Holder) { tokens = append(tokens, h.Token) }))
	})
	return tokens
}

func (f faults) Revoke(name string, tokens []int64) {
	receiver(f).step(func(d *Driver) {
		for _, token := range tokens {
			finish(d.node.Service.RevokeOwn(name, token))
		}
	})
}

func (f faults) SetDeaf(deaf bool) {
	receiver(f).step(func(d *Driver) { cluster.Faults{Of: d.node.Cluster}.SetDeaf(deaf) })
}

func (f faults) EndLease() {
	receiver(f).step(func(d *Driver) { cluster.Faults{Of: d.node.Cluster}.EndSession() })
}

func (f faults) Abort() {
	if r := f.driver.hosting.replica; r != nil {
		r.Abort()
	}
	receiver(f).step(func(d *Driver) { d.node.Abort(errs.ErrClosed) })
}

// finish does all of a task within one step, since a test's holds are few.
func finish(task compact.Task) {
	for more := true; more; {
		more = task()
	}
}
