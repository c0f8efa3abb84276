//go:build unix

package main

import (
	"strings"
	"testing"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

func TestServeShowsNamesOnlyIfAsked(t *testing.T) {
	t.Parallel()
	addrs := testproc.Addrs(t, 4)
	hiding, showing := addrs[2], addrs[3]
	u := newUser(t).with("PEERLOCK_PEERS=a="+addrs[0]+",b="+addrs[1], "PEERLOCK_CONNECT_TIMEOUT=1m")
	u.serve("a", "--http", hiding)
	u.serve("b", "--http", showing, "--http-names")
	u.hold(untilInputEnds, "--id", "worker", "payroll")

	testproc.Eventually(t, "the name", func() bool { return strings.Contains(get(showing, "/?name=PAY"), "payroll") })
	testproc.Eventually(t, "the holder", func() bool { return strings.Contains(get(hiding, "/"), "worker") })
	for path, want := range map[string]string{
		"/": "--http-names", "/?name=payroll": "--http-names", "/livez": "200 ok", "/readyz": "200 ok",
		"/status": `"members"`, "/metrics": `peerlock_member_up{member="a"} 1`, "/healthz": "404",
	} {
		got := get(hiding, path)
		if !strings.Contains(got, want) || strings.Contains(got, "payroll") || strings.Contains(got, "echo held") {
			t.Errorf("%s: got %s, want %q and no name or label", path, got, want)
		}
	}
}
