package upgrade

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

// startExample runs a release's example, as it has been built with today's library.
func startExample(t *testing.T, commit, name string, env []string, args ...string) *testproc.Process {
	cmd := exec.Command(program(t, commit+"/on-today", name), args...)
	cmd.Env = append([]string{"TMPDIR=" + t.TempDir()}, env...)
	return testproc.Start(t, cmd)
}

func TestTheReleasedQuickstartsTakeTurns(t *testing.T) {
	t.Parallel()
	for _, from := range releases {
		t.Run(from.commit, func(t *testing.T) {
			t.Parallel()
			var peers []string
			for i, addr := range testproc.Addrs(t, len(ids)) {
				peers = append(peers, fmt.Sprint(ids[i], "=", addr))
			}
			env := []string{"PEERLOCK_PEERS=" + strings.Join(peers, ",")}
			var all []*testproc.Process
			for _, id := range ids {
				all = append(all, startExample(t, from.commit, "quickstart", env, id))
			}
			for _, p := range all {
				p.Stderr.Await(t, "my turn")
			}
		})
	}
}

// It audits itself. The released banks are only compiled: they give a member a TTL of two minutes, which a
// first start now waits out, and give up after as long.
func TestTheReleasedFleetEndsWell(t *testing.T) {
	t.Parallel()
	if status := startExample(t, "b78de41", "fleet", nil).Wait(); status != 0 {
		t.Errorf("it exited with %d", status)
	}
}
