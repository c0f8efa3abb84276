package contract

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/base/journal"
	"github.com/peerlock/peerlock/internal/service/ledger"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
	"github.com/peerlock/peerlock/store"
	"github.com/peerlock/peerlock/transport"
)

// The stores under testdata are those of released formats, which every later release
// must open. So never replace one: add a directory for the new format.
var writeFixture = flag.String("write-fixture", "", "write the stores of a cluster to this new `directory`")

// TestWriteFixture crashes a cluster in which a client with a minute's lease holds "held".
// Another has just taken "busy", so that a wide record stands for its votes. Run 7 of "job" has succeeded.
func TestWriteFixture(t *testing.T) {
	if *writeFixture == "" {
		t.Skip("give -write-fixture a directory")
	}
	Must(t, os.Mkdir(*writeFixture, 0o750))
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.Plan("a", "b", "c")
		for _, member := range n {
			member.OnDisk(filepath.Join(*writeFixture, member.ID)).With(peerlock.WithReplicas(5))
		}
		c.StartAll(n)
		c.Opts = append(c.Opts, peerlock.WithTTL(time.Minute))
		holder, busy := c.Client("holder", n[0]), c.Client("worker", n[0])
		runs(c, holder, "job", 7, true)
		held := holder.Hold(Write, "held")
		c.Pass(TTL + 2*ledger.Quiet)
		for i := range 100 {
			c.Touch(strconv.Itoa(i), busy)
		}
		busy.Hold(Write, "busy")
		for _, member := range n {
			member.Crash()
			c.OK(os.Rename(filepath.Join(member.Disk.Dir, "peerlock.db"), member.Disk.Dir+".db"))
			c.OK(os.Remove(member.Disk.Dir))
		}
		c.OK(os.WriteFile(filepath.Join(*writeFixture, "token"), strconv.AppendInt(nil, held.Token(), 10), 0o600))
	}, peerlock.WithElection(peerlock.ChangRoberts))
}

// fixture returns a data directory with a copy of a member's store.
func fixture(t *testing.T, version, id string) (dir string) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", version, id+".db"))
	Must(t, err)
	dir = t.TempDir()
	Must(t, os.WriteFile(filepath.Join(dir, "peerlock.db"), data, 0o600))
	return dir
}

// heldToken returns the token of a fixture's holder.
func heldToken(t *testing.T, version string) int64 {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", version, "token"))
	Must(t, err)
	token, err := strconv.ParseInt(string(text), 10, 64)
	Must(t, err)
	return token
}

func TestVersion1StoresAreHonoured(t *testing.T) {
	token := heldToken(t, "v1")
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		// Two of the three, each of which lists only itself. The rest is on disk.
		a, b := c.Plan("a")[0].OnDisk(fixture(c.T, "v1", "a")), c.Plan("b")[0].OnDisk(fixture(c.T, "v1", "b"))
		for _, n := range c.StartAll([]*Node{a, b}) {
			if s := n.Status(); len(s.Members) != 3 || s.Replicas != 5 || s.VirtualNodes != 64 ||
				s.VotesLoaded != 1 || s.Clients != 1 {
				c.Errorf("the status is %+v", s)
			}
		}
		c.Within(AtOnce, func() { c.Touch("free", a, b) })
		w := a.Queue(Write, "held")
		c.Pass(3 * TTL)
		w.StillWaits()
		if got := w.Get().Token(); got <= token {
			c.Errorf("the token %d is not above the stored holder's %d", got, token)
		}
	}, peerlock.WithElection(peerlock.ChangRoberts))
}

// inspect returns the format of a data directory, and counts its records of votes. A wide
// one is only a session's number.
func inspect(c *Cluster, dir string) (format, named, wide int) {
	s, err := store.OpenBolt(dir)
	c.OK(err)
	records, err := s.Load()
	c.OK(errors.Join(err, s.Close()))
	var identity struct{ Format int }
	c.OK(codec.Unmarshal(records[0].Value, &identity))
	for _, r := range records {
		switch {
		case r.Key < journal.FirstVoteKey:
		case len(r.Value) == 8:
			wide++
		default:
			named++
		}
	}
	return identity.Format, named, wide
}

func TestAVersion1StoreIsMigratedWithItsVotes(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		n := c.StartAll([]*Node{
			c.Plan("a")[0].OnDisk(fixture(c.T, "v1", "a")), c.Plan("b")[0].OnDisk(fixture(c.T, "v1", "b")),
		})
		c.Pass(TTL)
		for _, member := range n {
			member.Crash()
			if format, named, _ := inspect(c, member.Disk.Dir); format != 2 || named != 1 {
				c.Errorf("%s has format %d and %d votes", member.ID, format, named)
			}
		}
		c.Touch("free", c.StartAll(n)...)
		w := n[0].Queue(Write, "held")
		c.Pass(3 * TTL)
		w.StillWaits()
		if got, old := w.Get().Token(), heldToken(c.T, "v1"); got <= old {
			c.Errorf("the token %d is not above the stored holder's %d", got, old)
		}
	}, peerlock.WithElection(peerlock.ChangRoberts))
}

func TestVersion2StoresAreHonoured(t *testing.T) {
	Simulate(t, peerlock.Lin, func(c *Cluster) {
		a, b := c.Plan("a")[0].OnDisk(fixture(c.T, "v2", "a")), c.Plan("b")[0].OnDisk(fixture(c.T, "v2", "b"))
		if format, named, wide := inspect(c, a.Disk.Dir); format != 2 || named != 2 || wide != 1 {
			c.Fatalf("the fixture has format %d, %d votes by name and %d wide records", format, named, wide)
		}
		for _, n := range c.StartAll([]*Node{a, b}) {
			if s := n.Status(); len(s.Members) != 3 || s.Replicas != 5 || s.Clients != 2 {
				c.Errorf("the status is %+v", s)
			}
		}
		held, busy := a.Queue(Write, "held"), b.Queue(Write, "busy")
		c.Pass(3 * TTL)
		held.StillWaits()
		busy.StillWaits()
		if got, old := min(held.Get().Token(), busy.Get().Token()), heldToken(c.T, "v2"); got <= old {
			c.Errorf("the token %d is not above the stored holder's %d", got, old)
		}
		runs(c, a, "job", 7, false)
		runs(c, b, "job", 8, true)
	}, peerlock.WithElection(peerlock.ChangRoberts))
}

func TestRecordsThatCantBeReadAreRefusedAndLeftUntouched(t *testing.T) {
	type identity struct {
		Format int
		ID     string
		Disk   uint64
		Future string
	}
	newer, err := codec.Marshal(&identity{3, "a", 1, "a field that a later release added"})
	Must(t, err)
	for name, k := range map[string]struct {
		change store.Record
		want   error
		text   string
	}{
		"a newer format":   {store.Record{Key: journal.IdentityKey, Value: newer}, store.ErrNewerVersion, "upgrade"},
		"no identity":      {store.Record{Key: journal.IdentityKey}, store.ErrDamaged, "empty it"},
		"a malformed view": {store.Record{Key: journal.ViewKey, Value: []byte("?")}, nil, "damaged"},
		"a malformed vote": {store.Record{Key: journal.FirstVoteKey, Value: []byte("?")}, nil, "malformed"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := fixture(t, "v1", "a")
			s, err := store.OpenBolt(dir)
			Must(t, err)
			Must(t, errors.Join(s.Commit([]store.Record{k.change}), s.Close()))

			network := transport.NewNetwork().Host("a")
			opts := alone(dir, peerlock.WithElection(peerlock.ChangRoberts), peerlock.WithTransport(network))
			err = refuse(t, dir, opts...)
			if Says(t, err, k.text); k.want != nil {
				Is(t, err, k.want)
			}
		})
	}
}
