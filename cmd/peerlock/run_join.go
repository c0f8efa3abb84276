package main

import (
	"context"
	"fmt"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/base/errs"
)

// join is [cluster.join], except that another run with the same ID counts as a holder of the
// lock: it is waited for as the flags say, and that time is not spent connecting.
func (r *lockRequest) join(ctx context.Context) (*peerlock.Node, error) {
	refusals := 0
	return r.Cluster.joinExcusing(ctx, func(late bool) (excused bool, err error) {
		switch r.Cluster.problem.Cause {
		case errs.IDInUse:
			// The first refusal may be from a member that has yet to hear of the last run's end.
			refusals++
			switch {
			case refusals > 1 && enclosingID(r.Cluster.ID) && !r.Nonblock:
				return false, r.deadlock(fmt.Sprintf("the ID %q", r.Cluster.ID))
			case refusals > 1 && r.Nonblock || ctx.Err() != nil:
				return false, r.busy("the ID %q is in use by another run", r.Cluster.ID)
			}
			return true, nil
		case errs.NamesakeSilent:
			// Nonblock has the time for connecting, which by default is as long as a lease.
			if ctx.Err() != nil || r.Nonblock && late {
				return false, r.busy("the last run with the ID %q has gone silent, and its lease has yet to end",
					r.Cluster.ID)
			}
			return !r.Nonblock, nil
		default:
			return !r.Nonblock && r.Cluster.waitsForLeases(), nil
		}
	})
}
