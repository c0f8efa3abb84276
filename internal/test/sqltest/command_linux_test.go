package sqltest

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

// url is what PEERLOCK_REGISTRY takes.
func (d database) url() string {
	if !d.isMySQL() {
		return d.dsn()
	}
	u := url.URL{Scheme: "mysql", User: url.UserPassword(d.user, d.password), Host: d.addr(), Path: d.schema}
	return u.String()
}

func TestAFleetAdmitsTheCommandWithOnlyTheRightToRead(t *testing.T) {
	binary := testproc.BuildCommand(t, "../../..")
	eachService(t, []route{pgx, mariaDB, mySQL}, 1, func(t *testing.T, s *service) {
		d := s.database.newUser()
		d.exec("GRANT SELECT ON peerlock_registry TO " + d.user)
		env := []string{
			"PATH=/usr/bin:/bin", "PEERLOCK=" + binary,
			"PEERLOCK_REGISTRY=" + d.url(), "PEERLOCK_CLUSTER=billing", "PEERLOCK_CONNECT_TIMEOUT=1m",
		}
		expect := func(status int, text string, args ...string) {
			t.Helper()
			cmd := exec.Command(binary, args...)
			cmd.Env = env
			p := testproc.Start(t, cmd)
			got, said := p.Wait(), p.Stdout.String()+p.Stderr.String()
			if got != status || !strings.Contains(said, text) || strings.Contains(said, "hunter") {
				t.Errorf("%q: got %d and %q; want %d, %q and no password", args, got, said, status, text)
			}
		}
		first := s.Replicas[0]
		expect(0, first.Status().ID, "status")
		expect(0, first.HeldName(), "locks")
		expect(75, "busy", "run", "--nonblock", first.HeldName(), "true")
		expect(0, "ran", "run", "--every", "1h", "job", "echo", "ran")
		expect(0, "PEERLOCK_TOKEN=", "run", "name", "env")
		expect(69, `no cluster named "Billing"`, "status", "--cluster", "Billing", "--connect-timeout", "5s")

		// A run within a run has no password, unless that is in a file.
		const inner = `"$PEERLOCK" run inner echo ran`
		expect(64, "PEERLOCK_REGISTRY_FILE", "run", "outer", "-c", inner)
		file := filepath.Join(t.TempDir(), "url")
		must(t, os.WriteFile(file, []byte(d.url()+"\n"), 0o600))
		expect(0, "ran", "run", "outer", "-c", "PEERLOCK_REGISTRY_FILE="+file+" "+inner)

		d.password = "hunter3"
		env = append(env, "PEERLOCK_REGISTRY="+d.url())
		expect(69, "check the user and password", "status", "--connect-timeout", "5s")
	})
}
