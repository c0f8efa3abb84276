package contract

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/host/config"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
	"github.com/peerlock/peerlock/store"
	"github.com/peerlock/peerlock/transport"
)

// alone returns the options of a cluster of one, which listens on any free port and
// dials nobody. Later options override them.
func alone(dir string, more ...peerlock.Option) []peerlock.Option {
	return append([]peerlock.Option{
		peerlock.WithID("a"), peerlock.WithPeers("a=127.0.0.1:7400"), peerlock.WithListen("127.0.0.1:0"),
		peerlock.WithDataDir(dir), peerlock.WithLogger(slog.New(slog.DiscardHandler)),
	}, more...)
}

// atOnce spares a cluster of one the wait before its founding.
func atOnce() peerlock.Option {
	return peerlock.WithTransport(config.Fresh{Transport: transport.NewNetwork().Host("127.0.0.1")})
}

func open(t *testing.T, opts ...peerlock.Option) *peerlock.Node {
	t.Helper()
	n, err := peerlock.New(opts...)
	Must(t, err)
	t.Cleanup(func() { Must(t, n.Close()) })
	return n
}

// snapshot returns the contents of everything under dir.
func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		if err == nil && !entry.IsDir() {
			data, err = os.ReadFile(path)
		}
		files[path] = string(data)
		return err
	}))
	return files
}

// refuse returns the error of a New that must fail and leave dir as it was.
func refuse(t *testing.T, dir string, opts ...peerlock.Option) error {
	t.Helper()
	before := snapshot(t, dir)
	n, err := peerlock.New(opts...)
	if err == nil {
		t.Fatal("New succeeded", n.Close())
	}
	if !maps.Equal(before, snapshot(t, dir)) {
		t.Error("New changed the disk")
	}
	return err
}

func TestNewRefusesBadOptions(t *testing.T) {
	peers := peerlock.WithPeers
	var crowd []string
	for i := range 1000 {
		crowd = append(crowd, fmt.Sprintf("n%d=127.0.0.1:%d", i, 1+i))
	}
	for name, k := range map[string]struct {
		option     peerlock.Option
		cause, fix string
	}{
		"no peers":              {peers(), "no peers", "WithPeers"},
		"blank peers":           {peers("", " ,\n"), "no peers", "WithPeers"},
		"a peer without an ID":  {peers("127.0.0.1:7400"), `"127.0.0.1:7400" is malformed`, "id=host:port"},
		"a peer's ID is empty":  {peers("=127.0.0.1:7400"), "malformed", "1 to 128 bytes"},
		"no port":               {peers("a=localhost"), `"a=localhost" is malformed`, "host:port"},
		"a URL":                 {peers("a=http://localhost:7400"), "malformed", "host:port"},
		"a named port":          {peers("a=localhost:http"), `port "http"`, "1 to 65535"},
		"port 0":                {peers("a=localhost:0"), `port "0"`, "1 to 65535"},
		"too high a port":       {peers("a=localhost:74000"), `port "74000"`, "1 to 65535"},
		"no host":               {peers("a=:7400"), "needs a host", "WithListen"},
		"every interface":       {peers("a=0.0.0.0:7400"), "needs a host", "WithListen"},
		"IPv6 with no brackets": {peers("a=::1:7400"), "malformed", "[::1]:7400"},
		"semicolons":            {peers("a=localhost:1;b=localhost:2"), "malformed", "host:port"},
		"a duplicate ID":        {peers("a=localhost:1", "a=localhost:2"), `"a" is listed twice`, "each member once"},
		"a duplicate address":   {peers("a=localhost:1,b=LOCALHOST:01"), "localhost:1 is listed twice", "its own"},
		"too many peers":        {peers(crowd...), "over the limit", "AsClient"},
		"an unlisted ID":        {peerlock.WithID("A"), `"A", is not among the peers ["a"]`, "WithID"},
		"an ID with an escape":  {peerlock.WithID("a\x1b[2J"), `"a\x1b[2J"`, "printable"},
		"too long an ID":        {peerlock.WithID(strings.Repeat("a", 129)), "the ID", "1 to 128 bytes"},
		"no data directory":     {peerlock.WithDataDir(" "), "needs a data directory", "WithDataDir"},
		"a bare port":           {peerlock.WithListen("7400"), `"7400", is malformed`, ":port"},
		"an empty secret":       {peerlock.WithSecret("\n"), "is empty", "openssl rand"},
		"a short secret":        {peerlock.WithSecret("hunter2"), "shorter than 16 bytes", "openssl rand"},
		"a short second secret": {peerlock.WithSecret(oldSecret, "hunter2"), "additional secret 1", "openssl rand"},
		"no TLS config":         {peerlock.WithTLS(nil), "is nil", "Certificates"},
		"no certificate":        {peerlock.WithTLS(new(tls.Config)), "no certificate", "Certificates"},
		"an exposed peer": {
			peers("a=localhost:7400,b=b.invalid:7400"), "b.invalid:7400 is not on loopback", "WithSecret",
		},
		"an exposed port":    {peerlock.WithListen(":0"), ":0 is not on loopback", "WithInsecure"},
		"a TTL with no unit": {peerlock.WithTTL(5), "5ns is too small to renew", "5*time.Second"},
		"a negative TTL":     {peerlock.WithTTL(-time.Second), "too small", "at least 100ms"},
		"too long a TTL":     {peerlock.WithTTL(25 * time.Hour), "over the limit", "WithTTL"},
		"no replicas":        {peerlock.WithReplicas(0), "0 is out of range for WithReplicas", "give 1 to"},
		"no virtual nodes": {
			peerlock.WithVirtualNodes(-1), "-1 is out of range for WithVirtualNodes", "give 1 to",
		},
		"an unknown algorithm": {peerlock.WithAlgorithm(99), "unknown algorithm", "choose from lin"},
		"an unknown election":  {peerlock.WithElection(-1), "unknown election", "choose from bully"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			err := refuse(t, dir, alone(filepath.Join(dir, "data"), k.option)...)
			Says(t, err, k.cause, k.fix)
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the error shows the secret: %v", err)
			}
		})
	}
	dir := t.TempDir()
	contradictory := alone(dir, peerlock.WithSecret(oldSecret), peerlock.WithInsecure())
	Says(t, refuse(t, dir, contradictory...), "contradict", "use one")
}

func TestNewRefusesAPortInUse(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer l.Close()
	dir, addr := t.TempDir(), l.Addr().String()
	onTakenPort := alone(dir, peerlock.WithPeers("a="+addr), peerlock.WithListen(""))
	Says(t, refuse(t, dir, onTakenPort...), addr, "stop whatever uses it")
}

func TestNewRefusesAStoreInUse(t *testing.T) {
	dir := t.TempDir()
	owner, err := store.OpenBolt(dir)
	Must(t, err)
	defer owner.Close()
	err = refuse(t, dir, alone(dir)...)
	Is(t, err, store.ErrInUse)
	Says(t, err, "stop that node")

	shared := alone("", peerlock.WithStore(store.NewMemory()), atOnce())
	first := open(t, shared...)
	Is(t, refuse(t, dir, shared...), store.ErrInUse)
	l, err := first.Lock(t.Context(), "x") // its store was left open
	Must(t, err)
	Must(t, l.Unlock())
}

func TestNewRefusesAStoreThatItCantTrust(t *testing.T) {
	flip := func(data []byte) []byte {
		for i := 2 * 4096; i < len(data); i += 7 {
			data[i] ^= 1
		}
		return data
	}
	for name, k := range map[string]struct {
		option     peerlock.Option
		damage     func([]byte) []byte
		cause, fix string
	}{
		"another member's": {
			peerlock.WithID("b"), slices.Clip[[]byte], `belongs to the member "a", not "b"`, "give that ID to WithID",
		},
		"another algorithm": {
			peerlock.WithAlgorithm(peerlock.TokenRing), slices.Clip[[]byte],
			"don't match the stored cluster", "WithAlgorithm",
		},
		"emptied":      {nil, func([]byte) []byte { return nil }, "damaged", "move it away"},
		"truncated":    {nil, func(data []byte) []byte { return data[:3*4096] }, "damaged", "move it away"},
		"flipped bits": {nil, flip, "damaged", "move it away"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			n := open(t, alone(dir, atOnce())...)
			Must(t, errors.Join(n.Ready(t.Context()), n.Close()))
			file := filepath.Join(dir, "peerlock.db")
			data, err := os.ReadFile(file)
			Must(t, err)
			Must(t, os.WriteFile(file, k.damage(data), 0o600))

			// On a network of its own, where a second failure would show a port left open.
			opts := alone(dir, peerlock.WithPeers("a=a:1,b=b:1"), peerlock.WithListen(":1"),
				peerlock.WithTransport(transport.NewNetwork().Host("a")), k.option)
			for range 2 {
				Says(t, refuse(t, dir, opts...), k.cause, k.fix)
			}
		})
	}
}

func TestNewRefusesAFileAsItsDirectory(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	Must(t, os.WriteFile(file, []byte("precious"), 0o600))
	Says(t, refuse(t, dir, alone(file)...), "must be a writable directory")
}

func TestPeersAsPeopleTypeThem(t *testing.T) {
	for _, typed := range [][]string{
		{"a=a:7400", "b=b:7400", "c=c:7400"},
		{" c=c:7400, a=a:7400 ,b=b:7400,\n"},
		{"a = a:7400\r\nb = b:7400\r\nc = c:7400\r\n"},
		{"a=A:7400 b=B:07400", "", "c=c:7400,,"},
	} {
		Simulate(t, peerlock.Lin, func(c *Cluster) {
			n := c.Plan("a", "b", "c")
			n[0].With(peerlock.WithPeers(typed...), peerlock.WithID(" a\n"))
			c.HasMembers(c.StartAll(n)...)
		})
	}
}

func TestDefaults(t *testing.T) { synctest.Test(t, defaults) }

func defaults(t *testing.T) {
	host, err := os.Hostname()
	Must(t, err)
	network := transport.NewNetwork()
	common := []peerlock.Option{
		peerlock.WithPeers(host + "=here:7400"), peerlock.WithTransport(network.Host("here")),
		peerlock.WithDataDir(t.TempDir()),
	}
	member := open(t, common...)
	Must(t, member.Ready(t.Context()))
	if s := member.Status(); s.ID != host || s.TTL != 5*time.Second || s.Algorithm != peerlock.Lin ||
		s.Election != peerlock.Bully || s.Replicas != 3 {
		t.Errorf("the status is %+v", s)
	}

	common = append(common, peerlock.AsClient())
	a, b := open(t, common...).Status().ID, open(t, common...).Status().ID
	if a == b || !strings.HasPrefix(a, host+"-") {
		t.Errorf("two clients have the IDs %q and %q", a, b)
	}
}

func TestAPlainClusterIsNotLedOffLoopback(t *testing.T) {
	exposed := open(t, alone(t.TempDir())...).AddMember(t.Context(), "b", "b.invalid:7400")
	Says(t, exposed, "not on loopback", "WithSecret")
}
