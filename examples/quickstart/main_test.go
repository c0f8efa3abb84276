//go:build unix

package main

import (
	"fmt"
	"os"
	"testing"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

func TestMain(m *testing.M) {
	testproc.Role("quickstart", main)
	m.Run()
}

// A terminal is one run of the program.
type terminal struct{ *testproc.Process }

func open(t *testing.T, args ...string) terminal {
	t.Helper()
	return terminal{testproc.Start(t, testproc.Self("quickstart", args...))}
}

func (term terminal) turn(t *testing.T) (token int64) {
	t.Helper()
	term.Stderr.Await(t, "my turn, with token ")
	if _, err := fmt.Sscan(term.Stderr.Await(t, "\n"), &token); err != nil {
		t.Fatal(err)
	}
	return token
}

func (term terminal) ctrlC(t *testing.T) {
	t.Helper()
	term.Signal(os.Interrupt)
	term.Stderr.Await(t, "stopping")
	if status := term.Wait(); status != 0 {
		t.Fatalf("%v exited with %d after Ctrl-C", term.Cmd.Args[1:], status)
	}
}

func TestThreeTerminals(t *testing.T) {
	addrs := testproc.Addrs(t, 3)
	t.Setenv("PEERLOCK_PEERS", fmt.Sprintf("a=%s,b=%s,c=%s", addrs[0], addrs[1], addrs[2]))
	t.Setenv("TMPDIR", t.TempDir())

	alone := open(t, "a")
	alone.Stderr.Await(t, "waiting for the others")
	alone.ctrlC(t)

	a, b, c := open(t, "a"), open(t, "b"), open(t, "c")
	before := max(a.turn(t), b.turn(t), c.turn(t))
	for _, term := range []terminal{a, b, c} {
		term.ctrlC(t)
	}

	a, c = open(t, "a"), open(t, "c")
	if after := min(a.turn(t), c.turn(t)); after <= before {
		t.Errorf("token %d after the restart, and %d before", after, before)
	}
}

func TestMistakes(t *testing.T) {
	open(t).Stderr.Await(t, "usage: go run ./examples/quickstart a")
	open(t, "d").Stderr.Await(t, `"d"`)
}
