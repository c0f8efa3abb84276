package main

import (
	"context"
	"fmt"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/base/errs"
)

// join is [cluster.join], except that another run with the same ID counts as a holder of the
// lock: it is waited for as the flags say, and that time is not spent connecting.
func (r *lockRequest) join(ctx context.Context) (*peerlock.Node, error) {
	node, err := r.Cluster.startClient()
	if err != nil {
		return nil, err
	}
	connectBy := time.Now().Add(r.Cluster.ConnectTimeout)
	for refusals := 0; ; {
		err := r.Cluster.awaitReady(ctx, node, min(quietWait, time.Until(connectBy)))
		if exitStatus(err) != exitUnreachable {
			return node, err
		}
		cause, late := r.Cluster.problem.Cause, ctx.Err() != nil || time.Now().After(connectBy)
		switch {
		case cause == errs.LeasesMayStand && !r.Nonblock && ctx.Err() == nil:
			r.Cluster.tellOfWait()
			connectBy = time.Now().Add(r.Cluster.ConnectTimeout)
		case cause == errs.IDInUse:
			// The first refusal may be from a member that has yet to hear of the last run's end.
			refusals++
			switch {
			case refusals > 1 && enclosingID(r.Cluster.ID) && !r.Nonblock:
				return node, r.deadlock(fmt.Sprintf("the ID %q", r.Cluster.ID))
			case refusals > 1 && r.Nonblock || ctx.Err() != nil:
				return node, r.busy("the ID %q is in use by another run", r.Cluster.ID)
			}
			connectBy = time.Now().Add(r.Cluster.ConnectTimeout)
		case cause == errs.NamesakeSilent:
			// Nonblock has the time for connecting, which by default is as long as a lease.
			if ctx.Err() != nil || r.Nonblock && late {
				return node, r.busy("the last run with the ID %q has gone silent, and its lease has yet to end",
					r.Cluster.ID)
			}
			if !r.Nonblock {
				connectBy = time.Now().Add(r.Cluster.ConnectTimeout)
			}
		case late || r.Cluster.lacksSecret() && cause == errs.NotTrusted:
			return node, err
		}
	}
}
