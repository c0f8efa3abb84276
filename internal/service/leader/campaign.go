package leader

import "slices"

// A Campaign is the steps of a node's calls of Lead. The calls stand in the order in which they
// came, and only the first can win. Its host runs their functions, and says when each has returned.
type Campaign struct {
	office     *Office
	candidates []*Candidate
	working    *Candidate // whose function is running, even if it has withdrawn since
	overrun    bool       // that function has outlived its term by a TTL
}

// A Candidate is one call of Lead.
type Candidate struct {
	Label     string
	withdrawn bool
}

// Withdrawn reports whether the call has stopped standing.
func (k *Candidate) Withdrawn() bool { return k.withdrawn }

// NewCampaign returns a Campaign for that office, with no candidates.
func NewCampaign(o *Office) *Campaign { return &Campaign{office: o} }

// Standing reports whether the node wants to lead. One whose last function has overrun could not
// start the next, so it must not keep the lead from those that can.
func (c *Campaign) Standing() bool { return len(c.candidates) > 0 && !c.overrun }

// Enter makes a call a candidate.
func (c *Campaign) Enter(k *Candidate) {
	c.candidates = append(c.candidates, k)
	c.relabel()
}

// Withdraw ends a call's candidacy, and its term if it has one.
func (c *Campaign) Withdraw(k *Candidate) {
	k.withdrawn = true
	c.candidates = slices.DeleteFunc(c.candidates, func(other *Candidate) bool { return other == k })
	c.relabel()
	if c.working == k {
		c.office.StepDown()
	}
}

func (c *Campaign) relabel() {
	label := ""
	if len(c.candidates) > 0 {
		label = c.candidates[0].Label
	}
	c.office.SetLabel(label)
}

// Behind reports whether a call waits for an earlier one on this node.
func (c *Campaign) Behind(k *Candidate) bool { return !k.withdrawn && c.candidates[0] != k }

// MayPreempt reports whether a leader that gives way to higher candidates might yet do so, as far as
// this node can tell. It won't if it is this node, or outranks all in a view in which this node stands.
// Before k has entered, such a view is one of an earlier call, and may be out of date.
func (c *Campaign) MayPreempt(k *Candidate) bool {
	o := c.office
	switch {
	case c.working != nil && !o.orphaned:
		return false
	case o.self == 0 || o.view.Leader == o.self || !slices.Contains(c.candidates, k):
		return true
	case !o.view.Session(o.self).Status.Candidate || o.view.Outranked:
		return true
	}
	return o.view.LeadingClient.ID == "" && o.election.highest() != o.view.Leader
}

// Begin returns the term for which a call must now start its function, or 0. End must follow a term.
func (c *Campaign) Begin(k *Candidate) (term int64) {
	if k.withdrawn || c.Behind(k) || c.working != nil || !c.office.leader.Self {
		return 0
	}
	c.working = k
	c.office.BeginWork()
	return c.office.leader.Term
}

// Overrun says that the function is still running, a TTL after its term ended.
func (c *Campaign) Overrun() { c.overrun = true }

// End says that the function has returned, which ends its term. Its call stands again, unless it
// has withdrawn.
func (c *Campaign) End() {
	c.working, c.overrun = nil, false
	c.office.EndWork()
}
