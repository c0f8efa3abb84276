package testcluster

import (
	"context"
	"testing"

	"github.com/peerlock/peerlock/internal/test/exclusion"
)

func TestTheAuditorPollsForEndedHolds(t *testing.T) {
	var a auditor
	grant := func(ctx context.Context, name string, token int64) error {
		return a.grant(name, exclusion.Hold[*holder]{Holder: &holder{"n", ctx.Err}, Token: token})
	}
	first, end := context.WithCancel(t.Context())
	Must(t, grant(first, "x", 2))
	Must(t, grant(t.Context(), "y", 2))
	Is(t, grant(t.Context(), "y", 3), exclusion.ErrOverlap)

	end()
	Must(t, grant(first, "x", 1)) // it ended before it was seen, so its place is unknown
	Is(t, grant(t.Context(), "x", 2), exclusion.ErrToken)
}
