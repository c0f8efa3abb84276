//go:build unix

package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func TestMain(m *testing.M) {
	if os.Getenv("BANK_CHILD") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// runBank runs the program, and presses Ctrl-C at the first line for which
// interrupt is true. It checks that no process or file is left behind.
func runBank(t *testing.T, interrupt func(line string) bool) (output string, err error) {
	t.Helper()
	tmp := t.TempDir()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), "BANK_CHILD=1", "TMPDIR="+tmp)
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		output += lines.Text() + "\n"
		if interrupt(lines.Text()) {
			_ = cmd.Process.Signal(os.Interrupt)
		}
	}
	err = cmd.Wait()
	t.Log(output)

	var pids [3]int
	if _, err := fmt.Sscanf(output, "Tellers a, b and c are processes %d, %d and %d", &pids[0], &pids[1], &pids[2]); err != nil {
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
	return output, err
}

func TestStory(t *testing.T) {
	t.Parallel()
	output, err := runBank(t, func(string) bool { return false })
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"a is frozen", "won't vote for it", "The ledger refuses", "Audit: $6000 after 504 transfers"} {
		if !strings.Contains(output, want) {
			t.Errorf("it never said %q", want)
		}
	}
}

func TestCtrlCWhileATellerIsFrozen(t *testing.T) {
	t.Parallel()
	output, err := runBank(t, func(line string) bool { return strings.Contains(line, "a is frozen") })
	if err == nil || strings.Contains(output, "Audit") {
		t.Errorf("an interrupted run ended with %v", err)
	}
}

func TestAuditCatchesALostUpdate(t *testing.T) {
	l := newLedger()
	// Two transfers from alice, both based on her opening balance.
	for _, to := range []string{"bob", "carol"} {
		var refusal string
		if err := l.Write([]Entry{{"alice", 1, openingBalance - 5}, {to, 1, openingBalance + 5}}, &refusal); err != nil || refusal != "" {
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
