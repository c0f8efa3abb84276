package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func TestTheSystemdUnit(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../examples/systemd/peerlock.service")
	self, selfErr := os.Executable()
	if err != nil || selfErr != nil {
		t.Fatal(err, selfErr)
	}
	unit := strings.NewReplacer("/usr/local/bin/peerlock", self, "/var/lib/peerlock", t.TempDir()).Replace(string(text))

	t.Run("runs a member", func(t *testing.T) {
		args := strings.Fields(regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindStringSubmatch(unit)[1])
		a := newLoneUser(t).with("PEERLOCK_ID=a", "PEERLOCK_SECRET_FILE="+writeFile(t, testSecret)).start(args[1:]...)
		a.Stderr.Await(t, "serving")
		a.Signal(syscall.SIGTERM)
		a.expect(0, "")
	})
	t.Run("is verified", func(t *testing.T) {
		if _, err := exec.LookPath("systemd-analyze"); err != nil && os.Getenv("TEST_SERVERS_REQUIRED") == "" {
			t.Skip(err)
		}
		path := filepath.Join(t.TempDir(), "peerlock.service")
		if err := os.WriteFile(path, []byte(unit), 0o644); err != nil {
			t.Fatal(err)
		}
		// A misspelt setting gets only a warning.
		out, err := exec.Command("systemd-analyze", "verify", path).CombinedOutput()
		if err != nil || strings.Contains(string(out), "peerlock.service") {
			t.Errorf("%v: %s", err, out)
		}
	})
}
