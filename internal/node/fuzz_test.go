package node_test

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/base/journal"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/node"
	"github.com/peerlock/peerlock/internal/service"
	"github.com/peerlock/peerlock/store"
)

// A loner is the host, disk and caller of a member that has no peers.
type loner struct {
	t          testing.TB
	records    map[uint64][]byte
	token      int64
	committing bool
}

func (*loner) Keep([]string)                {}
func (*loner) LeaderChanged(service.Leader) {}
func (*loner) Failed(error)                 {}
func (l *loner) Granted(token int64)        { l.token = token }

func (l *loner) Send(_ wire.Address, e *wire.Envelope) {
	if _, err := codec.Marshal(e); err != nil {
		l.t.Fatal(err) // the driver would stop the node
	}
}

func (l *loner) Commit(changes []store.Record) {
	for _, r := range changes {
		otherIdentity := r.Key == journal.IdentityKey && !bytes.HasPrefix(r.Value, []byte("\x93\x02\xa1a"))
		if r.Key < journal.IdentityKey || otherIdentity {
			l.t.Fatalf("the record %d was overwritten", r.Key)
		}
		l.records[r.Key] = r.Value
	}
	l.committing = true
}

// run starts from the records, and asks for locks for three TTLs.
func (l *loner) run(incarnation peer.Incarnation, backend int) (*node.Node, error) {
	var stored []store.Record
	for _, key := range slices.Sorted(maps.Keys(l.records)) {
		if len(l.records[key]) > 0 {
			stored = append(stored, store.Record{Key: key, Value: l.records[key]})
		}
	}
	m, err := node.New(node.Config{Cluster: cluster.Config{Config: membership.Config{
		ID: "a", Process: peer.Process{Incarnation: incarnation, Store: 1}, TTL: time.Second,
		Seeds: []view.Member{{ID: "a", Addr: "a:1"}}, Range: view.DefaultRange,
		Settings: view.Settings{
			Algorithm: catalog.Backends[backend].Name, Election: catalog.Elections[backend].Name, VirtualNodes: 8,
		},
	}}}, l, stored)
	if err != nil {
		return nil, err
	}
	m.Step(node.Step{Event: func() {
		m.Service.Lock(&service.Call{Name: "name", Caller: l})
		m.Service.Lock(&service.Call{Name: "other", Caller: l})
	}})
	for now := peer.Time(0); now < 3*time.Second; now += 50 * time.Millisecond {
		for m.Step(node.Step{Now: now}); l.committing; {
			l.committing = false
			m.Step(node.Step{Now: now, Event: m.Committed})
		}
	}
	return m, nil
}

// Records that pass the store's checksums may still mean nothing. The seeds are
// what a member leaves behind when it crashes with a lock.
func FuzzStoredRecords(f *testing.F) {
	for backend := range catalog.Backends {
		l := &loner{t: f, records: map[uint64][]byte{}}
		if _, err := l.run(1<<40, backend); err != nil || l.token == 0 {
			f.Fatalf("a blank member got the token %d: %v", l.token, err)
		}
		r := l.records
		view, acceptor, handover := r[journal.ViewKey], r[journal.AcceptorKey], r[journal.HandoverKey]
		for _, left := range [][]byte{nil, []byte("\x91\xcf\x00\x00\x01\x00\x00\x00\x00\x01"), {0xc1}} {
			f.Add(uint8(backend), view, acceptor, left, handover, r[journal.FirstVoteKey], journal.FirstVoteKey)
		}
		for _, key := range []uint64{journal.CommitsKey, journal.LeasesKey, journal.CrashesKey} {
			f.Add(uint8(backend), view, acceptor, []byte{}, handover, r[key], key)
		}
		// New votes take the keys after the last, which must not wrap round.
		f.Add(uint8(backend), view, []byte{}, []byte{}, []byte{}, []byte("12345678name"), uint64(math.MaxUint64-1))
	}
	f.Fuzz(func(t *testing.T, backend uint8, view, acceptor, left, handover, vote []byte, voteKey uint64) {
		l := &loner{t: t, records: map[uint64][]byte{
			journal.IdentityKey: []byte("\x93\x01\xa1a\x01"), journal.ViewKey: view, journal.AcceptorKey: acceptor,
			journal.LeftKey: left, journal.HandoverKey: handover, max(voteKey, journal.HandoverKey+1): vote,
		}}
		m, err := l.run(2<<40, int(backend)%len(catalog.Backends))
		if err != nil {
			return
		}
		if l.token < 0 {
			t.Errorf("the token is %d", l.token)
		}
		if !m.Ready() && m.Unready() == "" {
			t.Error("the member is not ready, and gives no reason")
		}
	})
}
