//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/peerlock/peerlock"
)

func (u user) keep(lock *peerlock.Lock, err error) *peerlock.Lock {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
	context.AfterFunc(lock.Context(), func() { _ = lock.Unlock() })
	u.t.Cleanup(func() { _ = lock.Unlock() })
	return lock
}

func TestANameCanBePastedAsItIsShown(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	app := u.client("app")
	for name, pasted := range map[string]string{
		"two words":                 `"two words"`,
		"nul\x00":                   `"nul\x00"`,
		"line\n":                    `line\n`, // a shell has taken the quotes
		`"quoted"`:                  `"quoted"`,
		strings.Repeat("\xff", 999): strconv.Quote(strings.Repeat("\xff", 999)),
	} {
		lock := u.keep(app.Lock(t.Context(), name))
		if got := ask[locksReport](u, "locks", pasted); len(got) != 1 || got[0].Token != lock.Token() {
			t.Errorf("locks %.20s: got %+v", pasted, got)
		}
		u.ok("revoke", pasted, fmt.Sprint(lock.Token()))
		if err := context.Cause(lock.Context()); !errors.Is(err, peerlock.ErrLost) {
			t.Errorf("revoke %.20s: the lock has the error %v", pasted, err)
		}
	}
}

func TestLocksByPrefix(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	app := u.client("app")
	for _, name := range []string{"invoice/1", "invoice/2", "old-invoice/3"} {
		u.keep(app.Lock(t.Context(), name))
	}
	got := ask[locksReport](u, "locks", "--prefix", "invoice/")
	if len(got) != 2 || got[0].Name != "invoice/1" || got[1].Name != "invoice/2" {
		t.Errorf("got %+v", got)
	}
	u.start("locks", "x", "--prefix", "invoice/").expect(exitUsage, "not both")
}

func TestTheLeaderOfARole(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	app, terms := u.client("app"), make(chan int64, 1)
	lead := func(ctx context.Context, term int64) error {
		terms <- term
		<-ctx.Done()
		return nil
	}
	go app.Role("mailer").Lead(peerlock.Label(t.Context(), "10.0.0.2:80"), lead) //nolint:errcheck // it is cancelled
	want := leaderReport{ID: "app", Term: <-terms, Label: "10.0.0.2:80"}
	if got := ask[leaderReport](u, "leader", "mailer"); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	wantRows(t, u.ok("leader", "mailer"), `app "" \d+ 10.0.0.2:80`)
	u.start("leader", "mialer", "--timeout", "2s").expect(exitFailed, `nobody stands for the role "mialer"`)
}
