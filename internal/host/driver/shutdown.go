package driver

import (
	"context"
	"errors"
	"fmt"

	"github.com/peerlock/peerlock/internal/base/errs"
)

// Shutdown has the machine drain, and closes the node once that is done or ctx has ended.
func (d *Driver) Shutdown(ctx context.Context) (err error) {
	d.step(func() {
		d.stopAccepting(errs.ErrShuttingDown)
		d.node.Drain(errs.ErrShuttingDown)
		d.changed.raise()
	})
	d.wait(ctx, d.stopping, func(ended error) {
		err = fmt.Errorf("peerlock: the node was closed before all its holds were released: %w", ended)
	})
	return errors.Join(err, d.Close())
}

// refusal returns why the node starts no more work of its own, or nil.
func (d *Driver) refusal() error { return context.Cause(d.accepting) }
