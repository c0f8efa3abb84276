package peerlock

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/config"
	"github.com/peerlock/peerlock/internal/core"
	"github.com/peerlock/peerlock/internal/group"
)

// A Holder describes a held lock.
type Holder struct {
	Name   string
	ID     string // of the node that holds it
	Token  int64
	Since  time.Time // by the clock of the node that asked
	Shared bool
}

// Holders asks every node whether it holds name, or for all that it holds if name
// is empty. The result is sorted by name and token. Nodes answer at different
// moments, so a lock that changed hands meanwhile may appear twice or not at all.
// A silent node delays the result until its lease has ended.
func (n *Node) Holders(ctx context.Context, name string) ([]Holder, error) {
	if name != "" {
		if err := checkName(name); err != nil {
			return nil, err
		}
	}
	var (
		survey  *core.Survey
		holders []core.Holder
		done    bool
	)
	n.driver.Step(func() {
		survey = n.driver.Machine.Survey(name, func(found []core.Holder) {
			holders, done = found, true
			n.driver.Notify()
		})
	})
	err := n.driver.Await(ctx, func() bool { return done })
	n.driver.Step(func() { n.driver.Machine.CancelSurvey(survey) })
	if err != nil {
		return nil, err
	}
	return n.describe(holders), nil
}

// describe sorts, which is too slow for a step.
func (n *Node) describe(found []core.Holder) []Holder {
	started := time.Now().Add(-n.driver.Clock.Now()).Round(0)
	holders := make([]Holder, len(found))
	for i, h := range found {
		holders[i] = Holder{h.Name, h.ID, h.Token, started.Add(h.Since), h.Shared}
	}
	slices.SortFunc(holders, func(a, b Holder) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Token, b.Token), cmp.Compare(a.ID, b.ID))
	})
	return holders
}

// Evict ends the lease of the member or client with that ID, and returns once its
// locks are free. That takes a tenth of its TTL if it is running, in which case it
// rejoins, and all of it if not.
//
// If ctx ends first, the eviction may still take effect.
func (n *Node) Evict(ctx context.Context, id string) error {
	return n.order(ctx, "evict", group.Evict, id, "")
}

// AddMember makes the node that answers at addr a member, or gives a member a new
// address. Start that node first, with a peer list that includes it. Adding a
// member that is already there does nothing.
//
// If ctx ends first, the change may still take effect.
func (n *Node) AddMember(ctx context.Context, id, addr string) error {
	addr, err := n.driver.Config.MemberAddr(addr)
	if err != nil {
		return fmt.Errorf("peerlock: can't add %q: %w", id, err)
	}
	return n.order(ctx, "add", group.Add, id, addr)
}

// RemoveMember takes a member out of the cluster for good. If it is running, it
// stops as if closed. Removing one that is not there does nothing, and a removal
// that would leave no live majority is refused.
//
// If ctx ends first, the change may still take effect.
func (n *Node) RemoveMember(ctx context.Context, id string) error {
	return n.order(ctx, "remove", group.Remove, id, "")
}

func (n *Node) order(ctx context.Context, verb string, kind group.OrderKind, id, addr string) error {
	id = strings.TrimSpace(id)
	if err := config.CheckID(id); err != nil {
		return fmt.Errorf("peerlock: can't %s a node: %w", verb, err)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	var (
		errand  *group.Errand
		refusal error
		done    bool
	)
	n.driver.Step(func() {
		errand = n.driver.Machine.Group.Order(kind, id, addr, func(err error) {
			refusal, done = err, true
			n.driver.Notify()
		})
	})
	err := n.driver.Await(ctx, func() bool { return done })
	n.driver.Step(func() { n.driver.Machine.Group.Abandon(errand) })
	switch {
	case !done:
		return err
	case refusal != nil:
		return fmt.Errorf("peerlock: can't %s %q: %w", verb, id, refusal)
	}
	return nil // even if this node has stopped, having removed itself
}
