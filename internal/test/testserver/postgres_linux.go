package testserver

import (
	"crypto/rand"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

// A Postgres is a PostgreSQL server that belongs to one test, and ends with it.
type Postgres struct {
	// Addr is where it listens.
	Addr string
	// Password is the administrator's.
	Password string
	// Upstream is a standby's way to its primary.
	Upstream *Relay

	t        testing.TB
	bin, dir string
	owner    *syscall.Credential // nil unless the test runs as root, which the server refuses
	process  *testproc.Process
}

// StartPostgres starts an empty primary. Each setting is a name=value.
func StartPostgres(t testing.TB, settings ...string) *Postgres {
	p := newPostgres(t, rand.Text())
	must(t, os.WriteFile(filepath.Join(p.dir, "password"), []byte(p.Password), 0o644))
	p.run("", "initdb", "-D", "data", "-U", "postgres", "-A", "password", "--pwfile", "password",
		"-E", "UTF8", "--no-locale", "--no-sync", "--wal-segsize", "1")
	p.serve(settings...)
	return p
}

func newPostgres(t testing.TB, password string) *Postgres {
	p := &Postgres{t: t, bin: Getenv(t, "TEST_POSTGRES_BIN"), Password: password, Addr: testproc.Addrs(t, 1)[0]}
	// Another user could not enter t.TempDir.
	dir, err := os.MkdirTemp("", "peerlock-postgres-")
	must(t, err)
	p.dir = dir
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	if os.Getuid() == 0 {
		nobody, err := user.Lookup("nobody")
		must(t, err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		must(t, os.Chown(dir, uid, gid))
		p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	return p
}

// URL returns the administrator's connection string, for this server's address or a relay's.
// It also serves for the server's standbys and copies.
func (p *Postgres) URL(addr string) string {
	return "postgres://postgres:" + p.Password + "@" + addr + "/postgres?sslmode=disable"
}

// SQL runs statements as the administrator, and returns what they print.
func (p *Postgres) SQL(script string) string {
	p.t.Helper()
	return strings.TrimSpace(p.run(script, "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", p.URL(p.Addr)))
}

// Await waits until a query gives true.
func (p *Postgres) Await(query string) {
	p.t.Helper()
	testproc.Eventually(p.t, query, func() bool {
		if p.SQL(query) == "t" {
			return true
		}
		time.Sleep(50 * time.Millisecond) // Each try is a process.
		return false
	})
}

// Log returns all that the server has logged.
func (p *Postgres) Log() string {
	log, err := os.ReadFile(filepath.Join(p.dir, "log"))
	must(p.t, err)
	return string(log)
}

// Standby starts a standby of this server, and waits until it streams.
func (p *Postgres) Standby() *Postgres {
	s := newPostgres(p.t, p.Password)
	s.Upstream = NewRelay(p.t, p.Addr)
	s.run("", "pg_basebackup", "-d", p.URL(s.Upstream.Addr), "-D", "data", "-R", "-c", "fast", "--no-sync")
	s.serve()
	p.Await("SELECT count(*) > 0 FROM pg_stat_replication WHERE state = 'streaming'")
	return s
}

// SetSynchronous says whether commits wait for a standby. If so, there must be one.
func (p *Postgres) SetSynchronous(on bool) {
	names := map[bool]string{true: "*", false: ""}[on]
	p.SQL("ALTER SYSTEM SET synchronous_standby_names = '" + names + "'; SELECT pg_reload_conf()")
	p.Await("SELECT current_setting('synchronous_standby_names') = '" + names + "'")
	if on {
		p.Await("SELECT count(*) > 0 FROM pg_stat_replication WHERE sync_state = 'sync'")
		// Commits start to wait once the checkpointer has seen the setting.
		p.SQL("CHECKPOINT")
	}
}

// Promote makes a standby a primary that waits for no standby. What it has not received is lost.
func (p *Postgres) Promote() {
	p.Upstream.Set(Fault{Refusing: true})
	p.Upstream.Reset()
	p.SetSynchronous(false)
	p.Await("SELECT pg_promote()")
}

// Copy starts another server, and restores a dump of this one into it.
func (p *Postgres) Copy() *Postgres {
	c := StartPostgres(p.t)
	c.SQL("ALTER USER postgres PASSWORD '" + p.Password + "'")
	c.Password = p.Password
	c.Restore(p.Dump())
	return c
}

// Dump returns a backup of the administrator's database.
func (p *Postgres) Dump() string {
	return p.run("", "pg_dump", "--clean", "--if-exists", p.URL(p.Addr))
}

// Restore replaces the tables that a dump has, in one transaction.
func (p *Postgres) Restore(dump string) {
	p.t.Helper()
	p.SQL("BEGIN;\n" + dump + "\nCOMMIT;")
}

// Destroy stops the server as a crash would, and deletes its data.
func (p *Postgres) Destroy() {
	_ = p.process.Cmd.Process.Signal(syscall.SIGQUIT) // It may have ended already.
	p.process.Wait()
	must(p.t, os.RemoveAll(filepath.Join(p.dir, "data")))
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, program), args...)
	cmd.Dir, cmd.Env = p.dir, []string{"PGCONNECT_TIMEOUT=60"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.owner}
	return cmd
}

func (p *Postgres) run(stdin, program string, args ...string) (stdout string) {
	p.t.Helper()
	cmd := p.command(program, args...)
	var out strings.Builder // left to the harness, every dump would be in the log of a test that fails
	cmd.Stdin, cmd.Stdout = strings.NewReader(stdin), &out
	process := testproc.Start(p.t, cmd)
	if process.Wait() != 0 {
		p.t.Fatalf("%s failed: %s", program, process.Stderr.String())
	}
	return out.String()
}

func (p *Postgres) serve(settings ...string) {
	host, port, err := net.SplitHostPort(p.Addr)
	must(p.t, err)
	args := []string{"-D", "data", "-h", host, "-p", port, "-k", ""}
	// No test cuts the power. The log is kept for a standby that is being made.
	for _, setting := range append(settings, "fsync=off", "shared_buffers=16MB", "wal_keep_size=64MB") {
		args = append(args, "-c", setting)
	}
	log, err := os.Create(filepath.Join(p.dir, "log"))
	must(p.t, err)
	defer log.Close()
	cmd := p.command("postgres", args...)
	cmd.Stdout, cmd.Stderr = log, log

	// The server ends if the test's process dies. The kernel goes by the thread that started
	// it, so that thread must last.
	cmd.SysProcAttr.Pdeathsig = syscall.SIGQUIT
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		process, err := testproc.TryStart(p.t, cmd)
		p.process = process
		started <- err
		if err == nil {
			<-process.Done()
		}
	}()
	must(p.t, <-started)
	p.t.Cleanup(p.Destroy)

	testproc.Eventually(p.t, "PostgreSQL to start", func() bool {
		select {
		case <-p.process.Done():
			p.t.Fatalf("PostgreSQL did not start:\n%s", p.Log())
		default:
		}
		return strings.Contains(p.Log(), "ready to accept")
	})
}
