//go:build unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	if os.Getenv("QUICKSTART_CHILD") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// A terminal is one run of the program.
type terminal struct {
	*exec.Cmd
	lines *bufio.Scanner
}

func open(t *testing.T, args ...string) terminal {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	cmd := exec.CommandContext(ctx, os.Args[0], args...)
	cmd.Env = append(os.Environ(), "QUICKSTART_CHILD=1")
	out, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait()
	})
	return terminal{cmd, bufio.NewScanner(out)}
}

// expect reads up to a line with text in it, and returns the rest of that line.
func (term terminal) expect(t *testing.T, text string) string {
	t.Helper()
	for term.lines.Scan() {
		t.Log(term.Args[1:], term.lines.Text())
		if _, rest, ok := strings.Cut(term.lines.Text(), text); ok {
			return rest
		}
	}
	t.Fatalf("%v ended without printing %q", term.Args[1:], text)
	return ""
}

func (term terminal) turn(t *testing.T) (token int64) {
	t.Helper()
	if _, err := fmt.Sscan(term.expect(t, "my turn, with token "), &token); err != nil {
		t.Fatal(err)
	}
	return token
}

func (term terminal) ctrlC(t *testing.T) {
	t.Helper()
	if err := term.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	term.expect(t, "stopping")
	if err := term.Wait(); err != nil {
		t.Fatalf("%v after Ctrl-C: %v", term.Args[1:], err)
	}
}

func TestThreeTerminals(t *testing.T) {
	var peers []string
	var reserved []net.Listener
	for _, id := range []string{"a", "b", "c"} {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		peers, reserved = append(peers, id+"="+l.Addr().String()), append(reserved, l)
	}
	for _, l := range reserved {
		l.Close()
	}
	t.Setenv("PEERLOCK_PEERS", strings.Join(peers, ","))
	t.Setenv("TMPDIR", t.TempDir())

	alone := open(t, "a")
	alone.expect(t, "waiting for the others")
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
	open(t).expect(t, "usage: go run ./examples/quickstart a")
	open(t, "d").expect(t, `"d"`)
}
