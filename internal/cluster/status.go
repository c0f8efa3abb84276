package cluster

import (
	"fmt"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
)

// Now returns the time of the latest step.
func (c *Cluster) Now() peer.Time { return c.now }

// View returns the newest view known.
func (c *Cluster) View() *view.View { return c.views.current }

// Session returns this node's session, or 0 if it is not in the view.
func (c *Cluster) Session() alg.Session { return c.session.Joined() }

// Deadline returns when the session ends unless it is renewed, or 0.
func (c *Cluster) Deadline() peer.Time { return c.session.Deadline() }

// ClusterTime returns a Unix time that the clocks of a majority of members have reached,
// or 0 if too few are heard.
func (c *Cluster) ClusterTime() time.Duration { return c.facts().TimeOfDay(c.views.voters) }

// StoreID returns the ID of this member's store, which changes if the store is discarded.
func (c *Cluster) StoreID() peer.StoreID { return c.cfg.Store }

// IsVoter reports whether this node is a member with a vote.
func (c *Cluster) IsVoter() bool { return c.views.voters.Has(c.cfg.Store) }

// Reaches reports whether the member with that store is answering.
func (c *Cluster) Reaches(s peer.StoreID) bool { return c.peers.Reaches(s) }

// Quorum reports whether a majority of members is answering.
func (c *Cluster) Quorum() bool { return c.facts().Quorum() }

// Healthy reports whether this node has a session, a majority of members is answering and can
// store, and there is no quarantine.
func (c *Cluster) Healthy() bool {
	return c.Session() != 0 && c.facts().Healthy() && !c.View().Withholds()
}

// Diagnose says why this node has no majority, has not been admitted or is in a quarantine, if it is so.
func (c *Cluster) Diagnose() errs.Problem {
	if c.Session() == 0 && c.heartbeats.standsAside() {
		return errs.Problem{Text: fmt.Sprintf("this member has crashed repeatedly, so it takes no locks until it has "+
			"stayed up for another %v; it still votes", c.storage.Probation(c.now).Round(time.Millisecond))}
	}
	return c.facts().Problem(c.Session() != 0, c.heartbeats.refusal, c.views.founder)
}

// Problem is the text of [Cluster.Diagnose], or "".
func (c *Cluster) Problem() string { return c.Diagnose().Text }

// SetWarning sets what this member tells every node that operators should know, which may be "".
func (c *Cluster) SetWarning(text string) { c.heartbeats.warning = text }

// Warning returns a member that has told of a warning, with that, or else no text.
func (c *Cluster) Warning() (view.Member, string) { return c.facts().Warning() }

// Silent lists the sessions that this member has not renewed of late, in order.
func (c *Cluster) Silent() []lease.Note { return c.leases.Notes(c.now) }

// Posted counts the service's messages to other nodes so far.
func (c *Cluster) Posted() uint64 { return c.courier.Posted() }

// Addr returns where others reach this node, or "" if they don't.
func (c *Cluster) Addr() string {
	if m := c.View().Member(c.cfg.ID); m != nil {
		return m.Addr
	}
	return c.heartbeats.advertised
}
