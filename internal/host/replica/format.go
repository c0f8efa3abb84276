package replica

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/slots"
	"github.com/peerlock/peerlock/store"
)

// format is the version of a record. A release that writes what an earlier one must not
// lose or ignore raises it.
const format = 1

var states = []string{slots.Free: "free", slots.Claimed: "claimed", slots.Running: "running"}

// A stored is a slot's record. It is JSON, so that an operator can read the host and the secret.
type stored struct {
	Format int `json:"format"`

	State       string           `json:"state"`
	Host        string           `json:"host"`
	Addr        string           `json:"addr"`
	Incarnation peer.Incarnation `json:"incarnation,string"`
	Serial      uint64           `json:"serial"`
	SentAt      time.Duration    `json:"sent_at_ns"`
	Fleet       int              `json:"fleet"`

	Secret       string        `json:"secret"`
	Lease        time.Duration `json:"lease_ns"`
	Algorithm    string        `json:"algorithm"`
	Election     string        `json:"election"`
	Replicas     int           `json:"replicas"`
	VirtualNodes int           `json:"virtual_nodes"`

	Store []entry `json:"store"`
}

type entry struct {
	Key   uint64 `json:"key"`
	Value []byte `json:"value"`
}

func encode(r *slots.Record) ([]byte, error) {
	c := r.Charter
	s := stored{
		Format: format, State: states[r.State], Host: r.Host.ID, Addr: r.Host.Addr, Incarnation: r.Host.Incarnation,
		Serial: r.Serial, SentAt: r.SentAt, Fleet: r.Replicas, Secret: c.Secret, Lease: c.Lease,
		Algorithm: c.Settings.Algorithm, Election: c.Settings.Election, Replicas: c.Settings.Replicas, VirtualNodes: c.Settings.VirtualNodes,
	}
	for _, e := range r.Store {
		s.Store = append(s.Store, entry{e.Key, e.Value})
	}
	return json.Marshal(s)
}

// decode fails with [slots.ErrUnreadable]. The format is read first and alone, since a
// later one may give the other fields other types.
func decode(data []byte) (*slots.Record, error) {
	var head struct {
		Format int `json:"format"`
	}
	var s stored
	err := json.Unmarshal(data, &head)
	if err == nil && head.Format > format {
		return nil, fmt.Errorf("its record has the newer format %d, and this release reads up to %d, so %w; upgrade peerlock", head.Format, format, slots.ErrUnreadable)
	}
	if err != nil || json.Unmarshal(data, &s) != nil || !s.valid() {
		return nil, fmt.Errorf("its record is damaged or another program's, so %w; delete it, or use another registry", slots.ErrUnreadable)
	}
	r := &slots.Record{
		Charter: slots.Charter{Secret: s.Secret, Lease: s.Lease, Settings: view.Settings{Algorithm: s.Algorithm, Election: s.Election, Replicas: s.Replicas, VirtualNodes: s.VirtualNodes}},
		State:   slots.State(slices.Index(states, s.State)), Host: slots.Host{Incarnation: s.Incarnation, ID: s.Host, Addr: s.Addr},
		Serial: s.Serial, SentAt: s.SentAt, Replicas: s.Fleet,
	}
	for _, e := range s.Store {
		r.Store = append(r.Store, store.Record{Key: e.Key, Value: e.Value})
	}
	return r, nil
}

func (s *stored) valid() bool {
	for i, e := range s.Store {
		if len(e.Value) == 0 || i > 0 && s.Store[i-1].Key >= e.Key {
			return false
		}
	}
	return s.Format > 0 && slices.Contains(states, s.State) && len(s.Host) <= view.MaxID && len(s.Addr) <= view.MaxAddr &&
		slots.MinLease <= s.Lease && s.Lease <= slots.MaxLease && 0 <= s.Fleet && s.Fleet <= 2*view.MaxSessions &&
		s.Algorithm != "" && s.Election != "" && s.Replicas > 0 && s.VirtualNodes > 0
}
