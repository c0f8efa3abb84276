package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/peerlock/peerlock"
)

// A system is something to measure, in one set-up.
type system struct {
	name, kind string
	start      func(c *cluster, members int) // starts its servers, from the parent
	open       func(w *worker, s Spec) error // connects a worker

	algorithm   peerlock.Algorithm
	client, tls bool
	registry    bool
	failFast    bool

	earlier *commit // where its workers come from, or nil if they are copies of this program

	program, install string // what a peer needs on PATH, and how to get it
}

const (
	installEtcd     = "`apt install etcd-server`, or your system's equivalent."
	installRedis    = "`apt install redis-server`, or your system's equivalent."
	installPostgres = "`apt install postgresql`, or your system's equivalent, " +
		"and put its `bin` directory on PATH (on Debian, `/usr/lib/postgresql/*/bin`)."
)

var systems = append(peerlockSystems(),
	system{name: "etcd", kind: "etcd", start: startEtcd, open: openEtcd, program: "etcd", install: installEtcd},
	// Fail-fast usually helps, but lets an unlock overtake its own lock on the
	// slowest server, which then keeps the key. Ratios use the better of the two.
	system{
		name: "redsync", kind: "redsync", start: startRedis, open: openRedsync, failFast: true,
		program: "redis-server", install: installRedis,
	},
	system{
		name: "redsync/wait-all", kind: "redsync", start: startRedis, open: openRedsync,
		program: "redis-server", install: installRedis,
	},
	system{
		name: "postgres", kind: "postgres", start: startPostgres, open: openPostgres,
		program: "postgres", install: installPostgres,
	},
)

var (
	echo   = system{name: "round trip", start: startEcho, open: openEcho}
	floors = []system{echo, {name: "bbolt commit", start: func(*cluster, int) {}, open: openBolt}}
)

func peerlockSystems() []system {
	var inside, clients, secured, replicas []system
	for _, a := range []peerlock.Algorithm{
		peerlock.Lin, peerlock.Centralized, peerlock.RicartAgrawala, peerlock.TokenRing,
	} {
		variant := func(suffix string, client, tls bool) system {
			return system{
				name: a.String() + suffix, kind: "peerlock", start: startPeerlock, open: openPeerlock,
				algorithm: a, client: client, tls: tls,
			}
		}
		inside, secured = append(inside, variant("", false, false)), append(secured, variant("/tls", false, true))
		if a == peerlock.Lin || a == peerlock.Centralized {
			clients = append(clients, variant("/client", true, false))
			replica := variant("/registry", false, true) // which has a secret by default
			replica.registry = true
			replicas = append(replicas, replica)
		}
	}
	return slices.Concat(inside, clients, secured, replicas)
}

func memberID(i int) string { return "m" + strconv.Itoa(i) }

func startPeerlock(c *cluster, members int) {
	c.members = c.spawn(members)
	addrs := c.freeAddrs(members)
	for i, addr := range addrs {
		c.spec.Addrs = append(c.spec.Addrs, memberID(i)+"="+c.route(addr))
	}
	c.spec.Algorithm, c.spec.Replica = c.system.algorithm, c.system.registry
	if c.system.tls {
		c.spec.Secret = rand.Text()
	}
	callAll[None](c, c.members, "Open", func(i int) Spec {
		s := c.spec
		s.Member, s.Listen = memberID(i), addrs[i]
		return s
	})
	if c.system.registry { // the first replica founds alone, and the others join as members
		c.await(func() bool {
			return !slices.ContainsFunc(c.usage(c.members, false), func(u Usage) bool { return u.Hosts < 3 })
		})
	}
	c.victim = c.members[members-1] // the highest ID leads
}

func startEtcd(c *cluster, _ int) {
	addrs := c.freeAddrs(6)
	clients, peers := addrs[:3], addrs[3:]
	var advertised, initial []string
	for i, addr := range peers {
		advertised = append(advertised, "http://"+c.route(addr))
		initial = append(initial, memberID(i)+"="+advertised[i])
	}
	for i := range peers {
		client, peer := "http://"+clients[i], "http://"+peers[i]
		c.servers = append(c.servers, c.launch(nil, "etcd",
			"--name", memberID(i), "--data-dir", filepath.Join(c.root, memberID(i)),
			"--listen-client-urls", client, "--advertise-client-urls", client, "--listen-peer-urls", peer,
			"--initial-advertise-peer-urls", advertised[i], "--initial-cluster", strings.Join(initial, ","),
			"--log-level", "error"))
	}
	leader := 0
	c.await(func() bool {
		leader = (leader + 1) % 3
		leads, _ := etcdMetric(c.ctx, clients[leader], "etcd_server_is_leader") // it may not listen yet
		return leads == 1
	})
	c.victim, c.spec.Addrs = c.servers[leader], []string{c.route(clients[leader])}
	if c.spec.Failover {
		c.spec.Addrs[0] = c.route(clients[(leader+1)%3])
	}
	c.syncs = func() (total float64) {
		for _, addr := range clients {
			for name, syncs := range map[string]float64{"wal_fsync": 1, "backend_commit": syncsPerCommit} {
				n, err := etcdMetric(c.ctx, addr, "etcd_disk_"+name+"_duration_seconds_count")
				c.ok(err)
				total += n * syncs
			}
		}
		return total
	}
}

func etcdMetric(ctx context.Context, addr, name string) (value float64, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(page), "\n"+name+" ")
	if _, err = fmt.Sscan(rest, &value); err != nil {
		return 0, fmt.Errorf("etcd's metric %s: %w", name, err)
	}
	return value, nil
}

func startRedis(c *cluster, _ int) {
	c.spec.FailFast = c.system.failFast
	for _, addr := range c.freeAddrs(3) {
		c.spec.Addrs = append(c.spec.Addrs, c.route(addr))
		host, port, _ := strings.Cut(addr, ":")
		c.victim = c.launch(nil, "redis-server", "--bind", host, "--port", port, "--dir", c.root,
			"--save", "", "--appendonly", "no", "--loglevel", "warning")
		c.servers = append(c.servers, c.victim)
		c.await(func() bool {
			conn, err := net.Dial("tcp", addr)
			return err == nil && conn.Close() == nil
		})
	}
}

func startPostgres(c *cluster, _ int) {
	const nobody = 65534
	var user *syscall.Credential
	if os.Geteuid() == 0 { // which PostgreSQL refuses
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		c.ok(os.Chown(c.root, nobody, nobody))
	}
	prepare := func(cmd *exec.Cmd) {
		// After SIGKILL it would leave its shared memory behind.
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGQUIT) }
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGQUIT, Credential: user}
		cmd.Dir, cmd.Stderr, cmd.WaitDelay = c.root, c.log, 10*time.Second
	}
	initdb := exec.CommandContext(c.ctx, "initdb",
		"--no-sync", "--no-locale", "--auth=trust", "--username=bench", "data")
	prepare(initdb)
	if err := initdb.Run(); err != nil {
		c.cancel(fmt.Errorf("initdb: %w", err))
	}

	addr := c.freeAddrs(1)[0]
	host, port, _ := strings.Cut(addr, ":")
	c.servers = []*process{c.launch(prepare, "postgres", "-D", "data", "-h", host, "-p", port, "-k", "")}
	c.spec.Addrs = []string{"postgres://bench@" + c.route(addr) + "/postgres?sslmode=disable"}
	c.await(func() bool {
		conn, err := pgx.Connect(c.ctx, c.spec.Addrs[0])
		return err == nil && conn.Close(c.ctx) == nil
	})
}

func startEcho(c *cluster, _ int) {
	c.servers = c.spawn(1)
	c.spec.Addrs = []string{c.route(call[string](c, c.servers[0], "Echo", None{}))}
}
