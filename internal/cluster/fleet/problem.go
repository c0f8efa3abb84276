package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// slowCall is how long a call of the registry may take before it is worth a word.
const slowCall = time.Second

var errSilent = errors.New("it does not answer")

// Refusal returns why this replica can't ever join the cluster, or nil.
func (m *Machine) Refusal() error {
	if m.registry.record == nil {
		return nil
	}
	if _, err := m.cfg.Settings.Merge(m.registry.record.Settings); err != nil {
		return fmt.Errorf("the options don't match the cluster in the registry, whose settings are fixed; "+
			"use the same, or another registry: %w", err)
	}
	return nil
}

// Failure returns what is wrong with the registry, or nil.
func (m *Machine) Failure() error {
	w := &m.registry
	err := cmp.Or(w.err, w.writeErr)
	if err == nil && w.busy && m.now-w.calledAt >= slowCall+2*w.latency {
		err = errSilent
	}
	if err != nil {
		return fmt.Errorf("the registry can't be used: %w", err)
	}
	return nil
}

// TimeLeft returns for how long the member can go on without the registry, if its backers keep vouching. It
// reports false if this replica runs none.
func (m *Machine) TimeLeft() (left time.Duration, ok bool) {
	me := m.member
	if me == nil || !me.started {
		return 0, false
	}
	return max(me.graceEnd()-m.now, 0), true
}

// OnCopy reports whether the registry is a copy of one that a live cluster uses.
func (m *Machine) OnCopy() bool { return m.registry.record != nil && m.member == nil && m.onCopy() }

// Problem says what the registry has to do with the client's not being served, or returns "".
func (m *Machine) Problem() string {
	w := &m.registry
	switch err := m.Failure(); {
	case err != nil:
		return err.Error()
	case w.record == nil:
		return "waiting for the registry to answer"
	case m.inCluster():
		return ""
	case w.record.Ended && m.cfg.Self.Addr == "":
		return "the registry has no cluster yet; any replica without AsClient founds it"
	case w.record.Ended:
		return fmt.Sprintf("the registry has no cluster, and one is founded after %v, in case a lock of an earlier "+
			"one is still held", max(w.record.Owed, putBackTime))
	case m.OnCopy():
		return "this registry is a copy: the cluster that it lists is running on another, so this replica stays out. " +
			"For a cluster of its own, as in staging, give the registry another name, or delete the copied records. " +
			"To move that cluster here, stop all its replicas; these take over a registry lease and a grace later"
	case m.clusterAnswers() && !m.admitted():
		return "waiting for the members to renew this registry, which shows that it is no copy; " +
			"if they can't reach it any more, stop them"
	case m.clusterAnswers():
		return ""
	}
	return m.silence()
}

// silence explains a record whose members don't answer.
func (m *Machine) silence() string {
	w := &m.registry
	if m.member != nil && m.facts.Member.Quorum() {
		return ""
	}
	for _, e := range w.record.Members {
		if c := m.contacts.find(e.ID); c.err != nil && c.renewedAt > c.listedAt && m.now-c.renewedAt < e.Lease/2 {
			return fmt.Sprintf("%q keeps renewing the registry, but can't be reached at %q (%v); "+
				"open that port, or give it WithAdvertise", e.Host.ID, e.Host.Addr, c.err)
		}
	}
	backer := ""
	if m.member != nil {
		backer = m.member.ID
	}
	return fmt.Sprintf("no majority of the members in the registry answers; the cluster is founded again once they "+
		"have not renewed it for %v", w.record.rightsEnd(backer))
}
