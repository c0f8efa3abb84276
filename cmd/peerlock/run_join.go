package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/transport"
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
		status, late := node.Status(), ctx.Err() != nil || time.Now().After(connectBy)
		switch {
		case membersWait(status) && !r.Nonblock && ctx.Err() == nil:
			r.Cluster.tellOfWait(status)
			connectBy = time.Now().Add(r.Cluster.ConnectTimeout)
		case idTaken(status):
			// The first refusal may be from a member that has yet to hear of the last run's end.
			refusals++
			switch {
			case refusals > 1 && enclosingID(r.Cluster.ID) && !r.Nonblock:
				return node, r.deadlock(fmt.Sprintf("the ID %q", r.Cluster.ID))
			case refusals > 1 && r.Nonblock || ctx.Err() != nil:
				return node, r.busy("the ID %q is in use by another run", r.Cluster.ID)
			}
			connectBy = time.Now().Add(r.Cluster.ConnectTimeout)
		case namesakeSilent(status):
			// Nonblock has the time for connecting, which by default is as long as a lease.
			if ctx.Err() != nil || r.Nonblock && late {
				return node, r.busy("the last run with the ID %q has gone silent, and its lease has yet to end",
					r.Cluster.ID)
			}
			if !r.Nonblock {
				connectBy = time.Now().Add(r.Cluster.ConnectTimeout)
			}
		case late || r.Cluster.lacksSecret() && strings.Contains(status.Problem, transport.ErrAuth.Error()):
			return node, err
		}
	}
}

// idTaken reports whether the cluster refuses a client because another has its ID. A
// member's ID is different, since that never comes free.
//
// Members send a refusal as text, so there is only that to go by. It is from package membership.
func idTaken(s peerlock.Status) bool {
	return strings.Contains(s.Problem, fmt.Sprintf("the ID %q is in use", s.ID)) &&
		!slices.ContainsFunc(s.Members, func(m peerlock.Member) bool { return m.ID == s.ID })
}

// namesakeSilent is idTaken once the other client has died, until its lease ends.
func namesakeSilent(s peerlock.Status) bool {
	return strings.Contains(s.Problem, fmt.Sprintf("the ID %q has gone silent", s.ID))
}
