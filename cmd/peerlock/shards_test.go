//go:build unix

package main

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

func TestShardsShowsEachGroupAndNode(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	if out := u.ok("shards", "--json"); strings.TrimSpace(out) != "[]" {
		t.Errorf("no groups are shown as %q", out)
	}
	x, y := u.client("x"), u.client("y")
	var runs sync.WaitGroup
	t.Cleanup(runs.Wait)
	work := func(ctx context.Context, _ int, _ int64) error {
		<-ctx.Done()
		return nil
	}
	until := func(group string, cond func(groupReport) bool) {
		t.Helper()
		testproc.Eventually(t, "the group "+strconv.Quote(group), func() bool {
			return slices.ContainsFunc(ask[shardsReport](u, "shards"), func(g groupReport) bool {
				return (g.Name == group || string(g.NameBase64) == group) && cond(g)
			})
		})
	}
	runs.Go(func() { _ = x.Shards("outbox", 4).Run(t.Context(), work) })
	runs.Go(func() { _ = y.Shards("outbox", 4).Run(t.Context(), work) })
	runs.Go(func() { _ = x.Shards("odd\xff", 2).Run(t.Context(), work) })
	until("outbox", func(g groupReport) bool {
		return len(g.Nodes) == 2 && g.Nodes[0].Owned == 2 && g.Nodes[1].Owned == 2
	})
	wantRows(t, u.ok("shards", "outbox"), `outbox \(all\) 4 4 0 ""`, `outbox x 4 2 0 ""`, `outbox y 4 2 0 ""`)

	until("odd\xff", func(g groupReport) bool { return g.Owned == 2 })
	runs.Go(func() { _ = y.Shards("odd\xff", 3).Run(t.Context(), work) })
	until("odd\xff", func(g groupReport) bool {
		return len(g.Nodes) == 2 && g.Nodes[0].Problem != "" && g.Nodes[1].Problem != ""
	})
	wantRows(t, u.ok("shards", `odd\xff`), `"odd\\xff" \(all\) 2 2 0 ""`,
		`"odd\\xff" x 2 2 0 "a node with the count 3 .*"`, `"odd\\xff" y 3 0 0 "its count is 3, .*"`)
	u.start("shards", "outbux").expect(exitFailed, `no node runs the group "outbux"`)
}
