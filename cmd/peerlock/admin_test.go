//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

func get(addr, path string) string {
	client := http.Client{Timeout: testproc.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + addr + path)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func TestAMemberJoinsLeadsAndIsRemoved(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 3)
	addrs := testproc.Addrs(t, 2)
	peers := "d=" + addrs[0]
	for _, m := range ask[statusReport](u, "status").Members {
		peers += "," + m.ID + "=" + m.Addr
	}
	d := u.serve("d", "--peers", peers, "--http", addrs[1])
	testproc.Eventually(t, "the reason", func() bool {
		return strings.Contains(get(addrs[1], "/readyz"), "`peerlock members add`")
	})
	ready, live := get(addrs[1], "/readyz"), get(addrs[1], "/livez")
	if !strings.HasPrefix(ready, "503") || live != "200 ok\n" {
		t.Errorf("before it is added: %q, %q", ready, live)
	}

	u.start("health", "--http", addrs[1]).expect(exitFailed, "not ready: \"d\" is not a member")
	u.ok("health", "--live", "--http", addrs[1][strings.Index(addrs[1], ":"):])

	u.ok("members", "add", "d="+addrs[0]+",")
	u.ok("members", "add", "d", addrs[0])
	testproc.Eventually(t, "d to be ready", func() bool { return get(addrs[1], "/readyz") == "200 ok\n" })
	u.with("PEERLOCK_HTTP=http://" + addrs[1] + "/\n").ok("health")
	testproc.Eventually(t, "d to lead", func() bool { return ask[leaderReport](u, "leader").ID == "d" })
	if table := u.ok("status"); !regexp.MustCompile(`(?m)^d +` + addrs[0] + ` +yes +yes +yes$`).MatchString(table) {
		t.Error(table)
	}
	if status := get(addrs[1], "/status"); !strings.Contains(status, `"algorithm": "lin"`) {
		t.Error(status)
	}

	if left := ask[statusReport](u, "members", "remove", "d").Members; len(left) != 3 {
		t.Errorf("got %+v", left)
	}
	d.expect(exitFailed, "removed")
	u.start("health", "--http", addrs[1]).expect(exitFailed, "no answer")
	u.start("members", "remove", "d").expect(0, `"d" is not a member`)
	u.start("members", "remove", "C").expect(exitFailed, `but "c" is`)
}

func TestServeLeavesOnSIGTERM(t *testing.T) {
	t.Parallel()
	u, members := newCluster(t, 3)
	u.withTTL("1h", members) // which the others must not wait out
	testproc.Eventually(t, "c to lead", func() bool { return ask[leaderReport](u, "leader").ID == "c" })
	members[2].Signal(syscall.SIGTERM)
	members[2].expect(0, "leaving")
	testproc.Eventually(t, "b to lead", func() bool { return ask[leaderReport](u, "leader").ID == "b" })
}

func TestServeStopsIfItsSettingsDiffer(t *testing.T) {
	t.Parallel()
	u, members := newCluster(t, 3)
	members[2].Signal(syscall.SIGINT)
	members[2].expect(0, "")
	u.start(append(members[2].Cmd.Args[1:], "--algorithm", "Centralized")...).expect(exitUsage, "--algorithm")
	u.serve("c", "--algorithm", "centralized").expect(exitFailed, "--algorithm") // a blank disk must ask the others
}

func TestRunSaysWhenClientsCannotLock(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1, "--algorithm", "token-ring")
	u.start("run", "job", "--", "true").expect(exitFailed, "token-ring")
	u.ok("locks")
}
