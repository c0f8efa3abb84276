package driver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/service"
)

// notice is how long before a wait is reported that the node asks who is in its way.
// Waiters don't poll, so it asks only then.
const notice = time.Second

// wait returns when the call is decided, and ends it if ctx ends first.
func (h *Hold) wait(ctx context.Context) {
	d := h.driver
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		defer time.AfterFunc(left-min(left/2, notice), h.inquire).Stop()
	}
	select {
	case <-h.decided:
	case <-ctx.Done():
		ended := ctx.Err()
		d.callStep(false, func() {
			if h.token == 0 && h.reason() == nil {
				blocker := d.node.Service.Blocker(&h.call)
				d.node.Service.Unlock(&h.call)
				h.place.Remove()
				if errors.Is(ended, context.DeadlineExceeded) && h.call.Kind != Role {
					d.stats.Timeouts++
					d.recent.add(h.since, d.node.Now())
				}
				h.end(fmt.Errorf("%w, waiting for %s", d.whyWaiting(service.Key(blocker.Kind, blocker.Name), ended), describe(blocker)))
			}
		})
	}
}

func (h *Hold) inquire() {
	h.driver.callStep(false, func() { h.driver.node.Service.Inquire(&h.call) })
}

func describe(blocker service.Holder) string {
	text := fmt.Sprintf("the %v %q", blocker.Kind, blocker.Name)
	if blocker.Token != 0 {
		text += fmt.Sprintf(", last seen held by %q", blocker.ID)
	}
	if blocker.Label != "" {
		text += fmt.Sprintf(" for %q", blocker.Label)
	}
	return text
}
