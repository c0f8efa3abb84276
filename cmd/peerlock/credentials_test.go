//go:build unix

package main

import (
	"crypto/x509"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/test/testcert"
	"github.com/peerlock/peerlock/internal/test/testproc"
)

const year = 365 * 24 * time.Hour

// newLoneUser returns a user of a cluster whose one member, a, is yet to be started.
func newLoneUser(t *testing.T) user {
	addrs := testproc.Addrs(t, 1)
	return newUser(t).with("PEERLOCK_PEERS=a="+addrs[0], "PEERLOCK_CONNECT_TIMEOUT=1m")
}

func TestSecretsCanBeRotated(t *testing.T) {
	t.Parallel()
	const next = "the secret that comes next"
	own := writeFile(t, testSecret)
	u, members := newCluster(t, 1, "--secret-file", own, "--accept-secret-file", writeFile(t, next+"\n"))
	u.with("PEERLOCK_ACCEPT_SECRET="+testSecret).ok("status", "--secret-file", writeFile(t, next))
	if err := os.WriteFile(own, []byte(next), 0o600); err != nil {
		t.Fatal(err)
	}
	members[0].Stderr.Await(t, "loaded the changed secret")
	u.with("PEERLOCK_SECRET=" + next).ok("status")
	u.start("status", "--connect-timeout", "2s").expect(exitUnreachable, "secret")
}

func TestCertificatesReplaceTheSecret(t *testing.T) {
	t.Parallel()
	plain, self := newLoneUser(t), testcert.NewCA(t, year)
	u := plain.with(self.Files(self.Cert).Env()...)
	u.serve("a").Stderr.Await(t, "serving")
	u.ok("run", "job", "--", "true")
	plain.start("status", "--connect-timeout", "500ms").expect(exitUnreachable, "")
}

func TestServeAndALongRunTakeUpANewCA(t *testing.T) {
	t.Parallel()
	oldCA, newCA := testcert.NewCA(t, year), testcert.NewCA(t, year)
	serves, runs := oldCA.Issue(10*time.Minute).Files(oldCA.Cert), oldCA.Issue(year).Files(oldCA.Cert)
	u := newLoneUser(t).with(serves.Env()...)
	a := u.serve("a")
	a.Stderr.Await(t, "certificate expires soon")
	holder := u.with(runs.Env()...).hold(untilInputEnds, "--ttl", "1h", "job")

	next := newCA.Issue(year)
	serves.Write(serves.Cert, next.Cert) // ahead of its key
	a.Signal(syscall.SIGHUP)
	a.Stderr.Await(t, "the old ones stay")
	u.with(runs.Env()...).ok("status")

	for _, files := range []testcert.Files{runs, serves} {
		files.Renew(next)
		files.Write(files.CA, newCA.Cert)
	}
	a.Stderr.Await(t, "loaded the renewed certificates")
	u.ok("status")

	// The holder can answer only over a new connection.
	a.Signal(syscall.SIGTERM)
	a.expect(0, "")
	u.start(a.Cmd.Args[1:]...)
	if held := ask[locksReport](u, "locks"); len(held) != 1 {
		t.Errorf("got %+v", held)
	}
	holder.Stdin.Close()
	holder.expect(0, "")
}

func TestAMemberWithAnExpiredCertificateIsNotReady(t *testing.T) {
	t.Parallel()
	ca, web := testcert.NewCA(t, year), testproc.Addrs(t, 1)[0]
	u, files := newLoneUser(t), ca.Issue(-time.Minute).Files(ca.Cert)
	a := u.with(files.Env()...).serve("a", "--http", web)
	a.Stderr.Await(t, "certificate has expired")
	testproc.Eventually(t, "the reason", func() bool {
		return strings.HasPrefix(get(web, "/readyz"), "503 this node's certificate expired at")
	})
	u.with(ca.Issue(year).Files(ca.Cert).Env()...).start("status", "--connect-timeout", "2s").
		expect(exitUnreachable, "the peer's certificate is out of date")
	files.Renew(ca.Issue(year))
	a.Stderr.Await(t, "serving")
	if ready := get(web, "/readyz"); ready != "200 ok\n" {
		t.Error(ready)
	}
}

func TestTheManualsCertificatesWorkAndRenew(t *testing.T) {
	t.Parallel()
	version, err := exec.Command("openssl", "version").Output()
	if !strings.HasPrefix(string(version), "OpenSSL 3") && os.Getenv("TEST_SERVERS_REQUIRED") == "" {
		t.Skipf("it needs OpenSSL 3: %s%v", version, err)
	}
	manual, err := os.ReadFile("../../docs/operations.md")
	if err != nil {
		t.Fatal(err)
	}
	_, script, _ := strings.Cut(string(manual), "host=a.internal\n")
	script, _, _ = strings.Cut(script, "```")
	dir := t.TempDir()
	issue := func() {
		cmd := exec.Command("sh", "-ec", "host=localhost\n"+script)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	issue()
	addr := testproc.Addrs(t, 1)[0]
	u := newLoneUser(t).with("PEERLOCK_PEERS=a="+strings.Replace(addr, "127.0.0.1", "localhost", 1),
		"PEERLOCK_LISTEN="+addr,
		"PEERLOCK_TLS_CERT="+dir+"/node.crt", "PEERLOCK_TLS_KEY="+dir+"/node.key", "PEERLOCK_TLS_CA="+dir+"/ca.crt")
	a := u.serve("a")
	a.Stderr.Await(t, "serving")
	u.ok("status")
	issue()
	a.Stderr.Await(t, "loaded the renewed certificates")
	u.ok("status")
}

func TestBadCredentialsNameTheirCause(t *testing.T) {
	t.Parallel()
	u, ca := newLoneUser(t), testcert.NewCA(t, year)
	good, missing := ca.Issue(year).Files(ca.Cert), filepath.Join(t.TempDir(), "conf", "secret")
	secretFile := func(text string) []string { return []string{"PEERLOCK_SECRET_FILE=" + writeFile(t, text)} }
	for cause, env := range map[string][]string{
		"does not allow clientAuth":     ca.Issue(year, x509.ExtKeyUsageServerAuth).Files(ca.Cert).Env(),
		"does not allow serverAuth":     ca.Issue(year, x509.ExtKeyUsageClientAuth).Files(ca.Cert).Env(),
		"does not match":                append(good.Env(), "PEERLOCK_TLS_KEY="+writeFile(t, ca.Key)),
		"holds no PEM certificate":      append(good.Env(), "PEERLOCK_TLS_CA="+good.Key),
		`CA file "ca" does not exist`:   append(good.Env(), "PEERLOCK_TLS_CA=ca"),
		missing + `" does not exist`:    {"PEERLOCK_SECRET_FILE=" + missing},
		"its name is not shown":         {"PEERLOCK_SECRET_FILE=/hunter2/hunter2"},
		"is huge":                       secretFile(strings.Repeat("x", 1<<20)),
		"is empty":                      secretFile("\n"),
		"has quotes round the secret":   secretFile(`"hunter2hunter2hunter2"` + "\n"),
		"begins with a byte order mark": secretFile("\ufeffhunter2hunter2hunter2\r\n"),
		"(BOM); save it as plain ASCII": secretFile("\xff\xfe" + strings.Repeat("x\x00", 20)),
		"shorter than 16 bytes":         secretFile("hunter2"),
	} {
		p := u.with(env...).serve("a")
		p.expect(exitUsage, cause)
		if strings.Contains(p.Stderr.String(), "hunter2") {
			t.Errorf("the secret is shown: %s", &p.Stderr)
		}
	}
}
