package driver

import (
	"context"
	"log/slog"
)

// LeadRole runs fn for each time that it gets a role's lock, until ctx ends or fn resigns.
func (d *Driver) LeadRole(ctx context.Context, name string, fn func(ctx context.Context, term int64) error) error {
	return d.serveTerms(ctx, &roleCandidacy{driver: d, name: name}, fn)
}

// A roleCandidacy is the [contender] for a role, whose terms are holds of the role's lock. Watchers
// hear as soon as a term is over, but the lock keeps the next leader out until the function has returned.
type roleCandidacy struct {
	driver *Driver
	name   string
	handle *Handle // of its latest term
}

func (c *roleCandidacy) win(ctx context.Context) (term, error) {
	d := c.driver
	h, err := d.Acquire(ctx, Request{Name: c.name, Kind: Role})
	if err != nil {
		return term{}, err
	}
	c.handle = h
	d.callStep(true, func() {
		if h.reason() == nil {
			d.node.Service.AssumeRole(c.name, h.token, d.node.Addr(), h.call.Label)
		}
	})
	return term{h.token, &h.Tenure}, nil
}

func (c *roleCandidacy) stepDown(t term) {
	c.driver.callStep(true, func() { c.driver.node.Service.ResignRole(c.name, t.number) })
}

func (c *roleCandidacy) overrun(t term) {
	c.driver.monitor.Log(slog.LevelWarn,
		"the function given to a role's Lead is still running a TTL after its context ended; make it watch its context",
		slog.String("role", c.name), slog.Int64("term", t.number))
}

func (c *roleCandidacy) finish(t term, cancelled bool) (again bool) {
	c.stepDown(t)
	ended := c.handle.Unlock()
	return (ended != nil || t.tenure.dismissed.Load() != nil) && !cancelled
}
