package driver

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service"
)

// listBudget is the most names that one step lists.
const listBudget = 4096

// A Holder describes a held lock. Its time counts from [Driver.Started].
type Holder = service.Holder

// List lists the holders of name or its waiters, or those of all names if it is empty. With an
// error it returns those that it has heard of.
func (d *Driver) List(ctx context.Context, name string, waiters bool) ([]Holder, error) {
	if err := checkName(name); err != nil && name != "" {
		return nil, err
	}
	found, err := d.survey(ctx, service.Query{Name: name, Waiters: waiters})
	if err != nil {
		// Even its own answer needs a session and a member, and it may have neither.
		found = slices.DeleteFunc(found, func(h Holder) bool { return h.ID == d.config.ID })
		var own compact.Tasks
		add := func(h Holder) { found = append(found, h) }
		d.step(func() { own.Add(d.node.Service.ListOwn(name, waiters, add)) })
		for more := true; more; {
			more = false // as it stays if the step panics
			d.callStep(false, func() {
				own.Run(listBudget)
				more = own.Pending()
			})
		}
	}
	return found, err
}

// Revoke ends the holds of name that have that token.
func (d *Driver) Revoke(ctx context.Context, name string, token int64) error {
	if err := cmp.Or(checkName(name), ctx.Err()); err != nil {
		return err
	}
	if token > 0 {
		if revoked, err := d.survey(ctx, service.Query{Name: name, Revoke: token}); err != nil || len(revoked) > 0 {
			return err
		}
	}
	return fmt.Errorf("%w: no holder of %q has the token %d, so nothing was revoked", errs.ErrNotHeld, name, token)
}

func (d *Driver) survey(ctx context.Context, q service.Query) (found []Holder, err error) {
	var silent []string
	_, err = ask(ctx, d, func(done func([]Holder)) func() {
		cancel := d.node.Service.Survey(q, done)
		return func() { found, silent = cancel() }
	})
	if err != nil && len(silent) > 0 {
		err = fmt.Errorf("%w, %w", err, errs.Unanswered{IDs: silent})
	}
	return found, err
}

// A Client is a session that is no member's.
type Client = view.Client

// Clients asks the members for their clients.
func (d *Driver) Clients(ctx context.Context) ([]Client, error) {
	return ask(ctx, d, func(done func([]Client)) func() { return d.node.ListClients(done) })
}
