//go:build unix

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

// forAges is a period that no test sees the end of.
const forAges = "--every=1000000h"

func TestEveryRunsOnceInAPeriod(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	log := writeFile(t, "")
	var hosts []*process
	for range 3 {
		hosts = append(hosts, u.start("run", forAges, "a", "-c", "echo ran >>"+log))
	}
	for _, p := range hosts {
		p.expect(0, "")
	}
	late := u.start("run", forAges, "a", "echo", "ran")
	if out := late.expect(0, "") + late.Stderr.String(); out != "" {
		t.Errorf("a late host wrote %q", out)
	}
	if text, err := os.ReadFile(log); string(text) != "ran\n" {
		t.Errorf("the log is %q: %v", text, err)
	}
	wantRows(t, u.ok("forget", "a"), "a")
	if out := u.ok("run", forAges, "a", "echo", "ran"); out != "ran\n" {
		t.Errorf("once it is forgotten, the job prints %q", out)
	}
	runs := 0
	testproc.Eventually(t, "a run in a later period", func() bool {
		runs += strings.Count(u.ok("run", "--every", "50ms", "b", "echo", "ran"), "ran")
		return runs >= 2
	})
}

func TestEveryLeavesAFailedPeriodToAnotherHost(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	u.start("run", forAges, "job", "-c", "exit 3").expect(3, "")
	u.start("run", forAges, "--grace=0", "job", "-c", "sleep 600 &").expect(137, "left running")
	lost := u.hold(untilInputEnds, forAges, "job", "--id", "lost", "--ttl", "2s")
	for flag, status := range map[string]int{"-n": 0, "-nE9": 9, "--every=1s": 0} {
		if out := u.start("run", forAges, flag, "job", "echo", "ran").expect(status, ""); out != "" {
			t.Errorf("%s: the command ran beside another", flag)
		}
	}
	standby := u.start("run", forAges, "job", "echo", "ran")
	u.ok("evict", "lost")
	lost.expect(exitLost, "lost the lock")
	if out := standby.expect(0, ""); out != "ran\n" {
		t.Errorf("the other host printed %q", out)
	}
}

func TestTheTimeoutOfEveryDoesNotEndItsCommand(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	first := u.hold(untilInputEnds, "--every=1s", "job")
	u.ok("run", "--every=1s", "job", "false") // which waits as long as first could have
	first.Stdin.Close()
	first.expect(0, "")
}

func TestLimitAdmitsThatMany(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	first := u.hold(untilInputEnds, "--limit", "2", "job")
	u.hold(untilInputEnds, "--limit", "2", "job")
	u.start("run", "--limit=2", "--nonblock", "job", "true").expect(exitBusy, "busy")
	third := u.start("run", "--limit=2", "job", "true")
	first.Stdin.Close()
	third.expect(0, "")
}

func TestTheLabelIsTheCommandsNameAlone(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	u.start("run", "job", "/bin/sh", "-c", untilInputEnds, "hunter2").Stdout.Await(t, "held")
	if holders, err := u.client("observer").Holders(t.Context(), "job"); len(holders) != 1 || holders[0].Label != "sh" {
		t.Errorf("got %+v, %v", holders, err)
	}
}

func TestTheSecretMayComeOnStandardInput(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	p := u.with("PEERLOCK_SECRET=").start("run", "--secret-file", "/dev/stdin", "job", "--", "true")
	fmt.Fprintln(p.Stdin, testSecret)
	p.Stdin.Close()
	p.expect(0, "")
}

func TestNestedRuns(t *testing.T) {
	t.Parallel()
	bare, _ := newCluster(t, 1)
	for _, inner := range []string{`run b true`, `locks --connect-timeout 0.1`} {
		bare.start("run", "a", "-c", `"$SELF" `+inner).
			expect(exitUnreachable, "withheld PEERLOCK_SECRET; put the secret in a file")
	}
	u := bare.with("PEERLOCK_SECRET_FILE=" + writeFile(t, testSecret))
	start := func(line string) *process {
		return u.start(strings.Fields(strings.ReplaceAll("run "+line+" true", "/", os.Args[0]+" run"))...)
	}
	for _, line := range []string{
		"a / a", "a / b / a", "-s a / a", "a / -s a", "a / --every 1h a", "--id me a / --id me b",
		"--limit 2 a / --limit 2 a / --limit 2 a",
	} {
		start(line).expect(exitUsage, "deadlock")
	}
	start("a / --timeout 1h a").expect(exitBusy, "deadlock")
	start("a / --limit 1 a").expect(0, "")

	reader := u.hold(`echo held; read x; "$SELF" run -s c true`, "-s", "c")
	writer := start("c")
	observer := u.client("observer")
	testproc.Eventually(t, "the writer to wait", func() bool {
		waiters, _ := observer.Waiters(t.Context(), "c")
		return len(waiters) > 0
	})
	reader.Stdin.Close()
	reader.expect(exitUsage, "deadlock")
	writer.expect(0, "")
}

func TestTwoRunsWithOneIDTakeTurns(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	first := u.hold(untilInputEnds, "--id", "backup", "backup")
	second := u.start("run", "--id", "backup", "backup", "true")
	// The time allowed for connecting outlasts the test.
	u.start("run", "--connect-timeout", "1h", "--id", "backup", "--nonblock", "backup", "true").
		expect(exitBusy, `the ID "backup" is in use`)
	u.start("run", "--connect-timeout", "1", "--id", "a", "backup", "true").expect(exitUnreachable, "")
	first.Stdin.Close()
	second.expect(0, "")
}

func TestRunRefusesFlagsThatMakeNoSense(t *testing.T) {
	t.Parallel()
	for line, fix := range map[string]string{
		"--limit 0 job true":            "from 1 to 10000",
		"--limit 10001 job true":        "from 1 to 10000",
		"--every 0 job true":            "a period of at least",
		"-s --limit 2 job true":         "only one of",
		"--every 1h --limit 2 job true": "only one of",
		"job -c echo hello":             "one string, in quotes",
		"-secret=hunter2 job true":      "--secret-file",
		"--nonblok job true":            "not defined: --nonblok",
		"-n 9":                          "one name, then the command",
	} {
		newUser(t).start(strings.Fields("run "+line)...).expect(exitUsage, fix)
	}
}
