package cluster

import (
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster/lease"
)

// Advance tells the time, and ends the session if its lease has run out. It comes before all
// else in a step, so that nothing revives the lease.
func (c *Cluster) Advance(now peer.Time) {
	c.now = now
	c.peers.Advance(now)
	c.courier.Advance(now)
	c.session.Check(now)
}

// Work does what is due, and reports whether that may have given the service, or itself, more
// to do. Left says that the process is exiting cleanly, which is no crash.
func (c *Cluster) Work(left bool) (again bool) {
	c.heartbeats.beatIfDue()
	c.storage.CountCrashes(c.now, c.heartbeats.sent.Join, left)
	if c.now >= c.tickAt {
		c.tick()
	}
	again = c.mail.receiveOwn(c.route)
	again = c.courier.DeliverToSelf() || again
	if c.reviewDue || c.views.turnToPropose() {
		c.reviewDue, again = false, true
		c.admin.Run(c.facts())
		c.views.propose(c.service.Review())
	}
	return again
}

// tick does what no event announces.
func (c *Cluster) tick() {
	c.tickAt, c.reviewDue = c.now+c.tickPeriod, true
	c.storeFailing = c.storage.Failing(c.now)
	c.views.watchLoss()
	c.fleet.forget()
	c.service.Tick(c.tickPeriod)
	c.heartbeats.announceEnd()
	if c.IsVoter() {
		c.leases.ask(c.now)
		notes := lease.Notes{Voters: c.View().MembersVersion, Unix: c.cfg.Unix, Sessions: c.leases.Notes(c.now)}
		c.storage.SaveNotes(c.now, notes)
	}
	c.views.paxos.Retry(c.now)
	c.courier.Retry(c.now)
}

// Transmit sends the messages that the service has posted.
func (c *Cluster) Transmit() { c.courier.Transmit(c.now, c.View().Number) }

// Due returns when the next step is due at the latest, and whether messages await Transmit.
func (c *Cluster) Due() (wake peer.Time, unsent bool) {
	wake = min(c.tickAt, c.heartbeats.beatAt)
	for _, t := range [...]peer.Time{c.Deadline(), c.views.paxos.Wake()} {
		if t > c.now {
			wake = min(wake, t)
		}
	}
	return wake, c.courier.Pending()
}
