package core_test

import (
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/codec"
	"github.com/peerlock/peerlock/internal/core"
	"github.com/peerlock/peerlock/internal/group"
	"github.com/peerlock/peerlock/internal/journal"
)

// A loner is the host, disk and caller of a member that has no peers.
type loner struct {
	t       testing.TB
	records map[uint64][]byte
	token   int64
}

func (*loner) Keep([]string)             {}
func (*loner) LeaderChanged(core.Leader) {}
func (*loner) Failed(error)              {}
func (l *loner) Granted(token int64)     { l.token = token }

func (l *loner) Send(_ group.Address, e *group.Envelope) {
	if _, err := codec.Marshal(e); err != nil {
		l.t.Fatal(err) // the driver would stop the node
	}
}

// run starts from the records, and asks for locks for three TTLs.
func (l *loner) run(run uint64, backend int) (*core.Machine, error) {
	var stored []journal.Record
	for _, key := range slices.Sorted(maps.Keys(l.records)) {
		if len(l.records[key]) > 0 {
			stored = append(stored, journal.Record{Key: key, Value: l.records[key]})
		}
	}
	m, err := core.New(group.Config{
		ID: "a", Run: run, Disk: 1, TTL: time.Second, Seeds: []group.Member{{ID: "a", Addr: "a:1"}}, Range: group.DefaultRange,
		Settings: group.Settings{Algorithm: core.Backends[backend].Name, Election: core.Elections[backend].Name, VirtualNodes: 8},
	}, l, stored)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"name", "other"} {
		m.Lock(&core.Call{Name: name, Caller: l})
	}
	for now := group.Time(0); now < 3*time.Second && !m.Closed(); now += 50 * time.Millisecond {
		m.Advance(now)
		for m.Settle(); m.CommitReady(); m.Settle() {
			for _, r := range m.TakeCommit() {
				if r.Key <= journal.IdentityKey {
					l.t.Fatalf("the record %d was overwritten", r.Key)
				}
				l.records[r.Key] = r.Value
			}
			m.Committed()
		}
	}
	return m, nil
}

// Records that pass the store's checksums may still mean nothing. The seeds are
// what a member leaves behind when it crashes with a lock.
func FuzzStoredRecords(f *testing.F) {
	for backend := range core.Backends {
		l := &loner{t: f, records: map[uint64][]byte{}}
		if _, err := l.run(1<<40, backend); err != nil || l.token == 0 {
			f.Fatalf("a blank member got the token %d: %v", l.token, err)
		}
		r := l.records
		for _, left := range [][]byte{nil, []byte("\x91\xcf\x00\x00\x01\x00\x00\x00\x00\x01"), {0xc1}} {
			f.Add(uint8(backend), r[journal.ViewKey], r[journal.AcceptorKey], left, r[journal.SettledKey], r[journal.FirstVoteKey], journal.FirstVoteKey)
		}
		// New votes take the keys after the last, which must not wrap round.
		f.Add(uint8(backend), r[journal.ViewKey], []byte{}, []byte{}, []byte{}, []byte("12345678name"), uint64(math.MaxUint64-1))
	}
	f.Fuzz(func(t *testing.T, backend uint8, view, pledge, left, settled, vote []byte, voteKey uint64) {
		l := &loner{t: t, records: map[uint64][]byte{
			journal.ViewKey: view, journal.AcceptorKey: pledge, journal.LeftKey: left, journal.SettledKey: settled,
			max(voteKey, journal.SettledKey+1): vote,
		}}
		m, err := l.run(2<<40, int(backend)%len(core.Backends))
		if err != nil {
			return
		}
		if l.token < 0 {
			t.Errorf("the token is %d", l.token)
		}
		if !m.Group.Ready() && m.Group.Problem() == "" {
			t.Error("the member is not ready, and gives no reason")
		}
	})
}
