package peerlock_test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/codec"
	"github.com/peerlock/peerlock/internal/journal"
	"github.com/peerlock/peerlock/store"
	"github.com/peerlock/peerlock/transport"
)

// The stores under testdata are those of released formats, which every later release
// must open. So never replace one: add a directory for the new format.
var writeFixture = flag.String("write-fixture", "", "write the stores of a cluster to this new `directory`")

// onDisk puts the node's store in dir, even in fake time.
func (n *node) onDisk(dir string) *node {
	n.disk.dir = dir
	return n
}

// TestWriteFixture crashes a cluster in which a client with a minute's lease holds "held".
func TestWriteFixture(t *testing.T) {
	if *writeFixture == "" {
		t.Skip("give -write-fixture a directory")
	}
	must(t, os.Mkdir(*writeFixture, 0o750))
	simulate(t, lin, func(c *cluster) {
		n := c.plan("a", "b", "c")
		for _, member := range n {
			member.onDisk(filepath.Join(*writeFixture, member.id)).with(peerlock.WithReplicas(5))
		}
		c.startAll(n)
		c.opts = append(c.opts, peerlock.WithTTL(time.Minute))
		held := c.client("holder", n[0]).hold(write, "held")
		c.pass(ttl)
		for _, member := range n {
			member.Crash()
			c.ok(os.Rename(filepath.Join(member.disk.dir, "peerlock.db"), member.disk.dir+".db"))
			c.ok(os.Remove(member.disk.dir))
		}
		c.ok(os.WriteFile(filepath.Join(*writeFixture, "token"), strconv.AppendInt(nil, held.Token(), 10), 0o600))
	}, peerlock.WithElection(peerlock.ChangRoberts))
}

// fixture returns a data directory with a copy of a member's version 1 store.
func fixture(t *testing.T, id string) (dir string) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "v1", id+".db"))
	must(t, err)
	dir = t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "peerlock.db"), data, 0o600))
	return dir
}

func TestVersion1StoresAreHonoured(t *testing.T) {
	text, err := os.ReadFile(filepath.Join("testdata", "v1", "token"))
	must(t, err)
	token, err := strconv.ParseInt(string(text), 10, 64)
	must(t, err)

	simulate(t, lin, func(c *cluster) {
		// Two of the three, each of which lists only itself. The rest is on disk.
		a, b := c.plan("a")[0].onDisk(fixture(c.T, "a")), c.plan("b")[0].onDisk(fixture(c.T, "b"))
		for _, n := range c.startAll([]*node{a, b}) {
			if s := n.Status(); len(s.Members) != 3 || s.Replicas != 5 || s.VirtualNodes != 64 || s.VotesLoaded != 1 || s.Clients != 1 {
				c.Errorf("the status is %+v", s)
			}
		}
		c.within(atOnce, func() { c.touch("free", a, b) })
		w := a.queue(write, "held")
		c.pass(3 * ttl)
		w.stillWaits()
		if got := w.get().Token(); got <= token {
			c.Errorf("the token %d is not above the stored holder's %d", got, token)
		}
	}, peerlock.WithElection(peerlock.ChangRoberts))
}

func TestRecordsThatCantBeReadAreRefusedAndLeftUntouched(t *testing.T) {
	type identity struct {
		Format int
		ID     string
		Disk   uint64
		Future string
	}
	newer, err := codec.Marshal(&identity{2, "a", 1, "a field that a later release added"})
	must(t, err)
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
			dir := fixture(t, "a")
			s, err := store.OpenBolt(dir)
			must(t, err)
			must(t, errors.Join(s.Commit([]store.Record{k.change}), s.Close()))

			err = refuse(t, dir, alone(dir, peerlock.WithElection(peerlock.ChangRoberts), peerlock.WithTransport(transport.NewNetwork().Host("a")))...)
			if says(t, err, k.text); k.want != nil {
				is(t, err, k.want)
			}
		})
	}
}
