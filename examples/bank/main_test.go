//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

func TestMain(m *testing.M) {
	testproc.Role("bank", main)
	m.Run()
}

// runBank runs the program, and presses Ctrl-C when it prints interruptAt, unless
// that is empty. It checks that no process or file is left behind.
func runBank(t *testing.T, interruptAt string) (output string, status int) {
	t.Helper()
	tmp := t.TempDir()
	cmd := testproc.Self("bank")
	cmd.Env = append(cmd.Env, "TMPDIR="+tmp)
	p := testproc.Start(t, cmd)
	if interruptAt != "" {
		p.Stdout.Await(t, interruptAt)
		p.Signal(os.Interrupt)
	}
	status = p.Wait()
	output = p.Stdout.String() + p.Stderr.String()

	var pids [3]int
	_, err := fmt.Sscanf(output, "Tellers a, b and c are processes %d, %d and %d", &pids[0], &pids[1], &pids[2])
	if err != nil {
		t.Fatal(err)
	}
	for _, pid := range pids {
		if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("teller %d is still there", pid)
		}
	}
	if left, err := os.ReadDir(tmp); err != nil || len(left) > 0 {
		t.Errorf("files left: %v, %v", left, err)
	}
	return output, status
}

func TestStory(t *testing.T) {
	t.Parallel()
	output, status := runBank(t, "")
	if status != 0 {
		t.Fatalf("it exited with %d", status)
	}
	for _, want := range []string{
		"a is frozen", "grant nothing new", "The ledger refuses", "Audit: $6000 after 503 transfers",
	} {
		if !strings.Contains(output, want) {
			t.Errorf("it never said %q", want)
		}
	}
}

func TestCtrlCWhileATellerIsFrozen(t *testing.T) {
	t.Parallel()
	output, status := runBank(t, "a is frozen")
	if status == 0 || strings.Contains(output, "Audit") {
		t.Errorf("an interrupted run exited with %d", status)
	}
}

func TestAuditCatchesALostUpdate(t *testing.T) {
	l := newLedger()
	// Two transfers from alice, both based on her opening balance.
	for _, to := range []string{"bob", "carol"} {
		var refusal string
		entries := []Entry{{"alice", 1, openingBalance - 5}, {to, 1, openingBalance + 5}}
		if err := l.Write(entries, &refusal); err != nil || refusal != "" {
			t.Fatal(err, refusal)
		}
	}
	if total, _, err := l.audit(); err == nil {
		t.Errorf("the audit passed $%d", total)
	}
}

func TestReadShutsOutEarlierHolders(t *testing.T) {
	l := newLedger()
	var refusal string
	err := errors.Join(
		l.Read(Entry{Account: "bob", Token: 2}, new(Entry)),
		l.Write([]Entry{{"alice", 1, 0}, {"bob", 1, 0}}, &refusal),
	)
	if _, transfers, auditErr := l.audit(); err != nil || auditErr != nil || refusal == "" || transfers != 0 {
		t.Errorf("a stale write: refusal %q, %d transfers, errors %v and %v", refusal, transfers, err, auditErr)
	}
}
