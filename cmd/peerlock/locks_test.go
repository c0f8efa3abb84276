//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/test/testproc"
)

func wantRows(t *testing.T, table string, rows ...string) {
	t.Helper()
	for _, row := range rows {
		if !regexp.MustCompile(`(?m)^` + strings.ReplaceAll(row, " ", " +") + `$`).MatchString(table) {
			t.Errorf("want the row %s in:\n%s", row, table)
		}
	}
}

func TestLocksShowsLabelsKindsAndWaiters(t *testing.T) {
	t.Parallel()
	const label = "\x1b[2J\n\u202e"
	u, _ := newCluster(t, 1)
	app := u.client("app")
	ctx := peerlock.Label(t.Context(), label)
	lock, err := app.Lock(ctx, "job")
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Unlock() //nolint:errcheck // the test is over
	share, err := app.Semaphore("pool", 5).Acquire(t.Context(), 2)
	if err != nil {
		t.Fatal(err)
	}
	defer share.Unlock() //nolint:errcheck // the test is over
	waiting, cancel := context.WithCancel(peerlock.Label(t.Context(), "nightly"))
	defer cancel()
	go u.client("next").RLock(waiting, "job") //nolint:errcheck // it is cancelled

	testproc.Eventually(t, "the waiter", func() bool { return len(ask[waitersReport](u, "locks", "--waiters")) == 1 })
	wantRows(t, u.ok("locks"),
		fmt.Sprintf(`app exclusive %d \S+ lock %s job`, lock.Token(), regexp.QuoteMeta(strconv.Quote(label))),
		`app weight=2 \d+ \S+ semaphore "" pool`, `next shared \S+ lock nightly job`)
	all := ask[locksReport](u, "locks")
	if len(all) != 2 || all[0].Label != label ||
		len(all[0].Waiters) != 1 || all[0].Waiters[0].Waiter != "next" || all[1].Weight != 2 {
		t.Errorf("got %+v", all)
	}
	if text := u.ok("locks", "--json"); strings.ContainsAny(text, "\x1b\u202e") {
		t.Errorf("unsafe output %q", text)
	}

	s := app.Status()
	text, err := json.Marshal(s)
	term := fmt.Sprintf(`"Term":"%d"`, s.Term)
	token := fmt.Sprintf(`"Token":"%d"`, lock.Token())
	if err != nil || !strings.Contains(string(text), term) || !strings.Contains(string(text), token) {
		t.Errorf("a Status in JSON is %s, %v", text, err)
	}
}

func TestRevokeEndsOnlyTheHoldWithThatToken(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	holder := u.hold(untilInputEnds, "job")
	token := ask[locksReport](u, "locks", "job")[0].Token
	u.start("revoke", "job", "latest").expect(exitUsage, "is not a token")
	u.start("revoke", "job", fmt.Sprint(token+1)).expect(exitFailed, "nothing was revoked")
	u.start("run", "--nonblock", "job", "--", "true").expect(exitBusy, "")
	wantRows(t, u.ok("revoke", "job", fmt.Sprintf("%q\n", fmt.Sprint(token))), fmt.Sprint(token, " job"))
	holder.expect(exitLost, "")

	u.hold(untilInputEnds, "job")
	u.start("revoke", "job", fmt.Sprint(token)).expect(exitFailed, "nothing was revoked")
}

func TestStatusShowsClientsAndAHoldup(t *testing.T) {
	t.Parallel()
	u, members := newCluster(t, 3, "--algorithm", "centralized")
	u.withTTL("1h", members)
	if err := u.client("patient", peerlock.WithTTL(90*time.Second)).Ready(t.Context()); err != nil {
		t.Fatal(err)
	}
	u.hold(untilInputEnds, "--id", "holder", "job")
	table := u.ok("status")
	wantRows(t, table, "CLIENT TTL\nholder 5s\npatient 1m30s")
	clients := ask[statusReport](u, "status").Clients
	if len(clients) != 2 || clients[1].TTL != 90 || strings.Contains(table, "HOLDUP") {
		t.Errorf("got %+v and %s", clients, table)
	}

	members[1].Signal(syscall.SIGKILL)
	testproc.Eventually(t, "the holdup", func() bool {
		table = u.ok("status")
		return strings.Contains(table, "HOLDUP")
	})
	wantRows(t, table, `b \S+ no yes no`,
		`HOLDUP\n"some names are held up: \\"b\\" does not answer, and its lease of 1h0m0s has yet to end"`,
		"patient 1m30s")

	// What the others have said is shown, with the name of the one that has not.
	partial := u.start("locks", "--timeout", "3s").expect(exitFailed, `"b" does not answer`)
	wantRows(t, partial, `holder exclusive .* job`)
}

func TestLocksKeepsTheWaitersOfALockAndASemaphoreOfOneNameApart(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	u.hold(untilInputEnds, "job")
	u.hold(untilInputEnds, "--limit", "1", "job")
	u.start("run", "--id", "for-lock", "job", "true")
	u.start("run", "--id", "for-semaphore", "--limit", "1", "job", "true")

	testproc.Eventually(t, "the waiters", func() bool { return len(ask[waitersReport](u, "locks", "--waiters")) == 2 })
	wantRows(t, u.ok("locks"), `for-lock exclusive \S+ lock true job`, `for-semaphore exclusive \S+ semaphore true job`)
	holders := ask[locksReport](u, "locks")
	if len(holders) != 2 {
		t.Fatalf("got %+v", holders)
	}
	for _, h := range holders {
		if len(h.Waiters) != 1 || h.Waiters[0].Waiter != "for-"+h.Kind {
			t.Errorf("the %s has the waiters %+v", h.Kind, h.Waiters)
		}
	}
}
