package replica

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/base/journal"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/fleet"
	"github.com/peerlock/peerlock/internal/cluster/storage"
	"github.com/peerlock/peerlock/internal/host/jobstore"
	"github.com/peerlock/peerlock/registry"
)

// Format 1 had three records, called slots. Each was the store of one member, whose host renewed it for a
// lease. A host stops when it finds a newer format in its slot, or else when that lease ends.
var slotKeys = [...]string{recordKey, "slot-1", "slot-2"}

// A slot is what an upgrade needs of a record of format 1.
type slot struct {
	State  string        `json:"state"`
	Secret string        `json:"secret"`
	Lease  time.Duration `json:"lease_ns"`
	storedSettings
	Store []struct {
		Key   uint64 `json:"key"`
		Value []byte `json:"value"`
	} `json:"store"`
}

// A closedSlot keeps the last release out of a slot, and keeps what that had for an upgrade that is repeated.
type closedSlot struct {
	Format int             `json:"format"`
	Was    json.RawMessage `json:"was,omitempty"`
}

// upgrade ends a cluster of format 1, and returns the record from which the next is founded. Any number of
// replicas may run it at once, and stop at any point. The secret comes first, so that a replica which lacks the
// right to that key leaves the old cluster running. The first slot comes last, so that whoever finds the new
// format there finds all the rest done.
func upgrade(ctx context.Context, records registry.Registry, ttl time.Duration) (*fleet.Record, string, error) {
	for {
		r, version, err := tryUpgrade(ctx, records, ttl)
		if err == nil {
			return r, version, nil
		}
		if !errors.Is(err, registry.ErrConflict) {
			return nil, "", fmt.Errorf("can't upgrade its records from format 1: %w", err)
		}
	}
}

func tryUpgrade(ctx context.Context, records registry.Registry, ttl time.Duration) (*fleet.Record, string, error) {
	value, version, err := records.Get(ctx, recordKey)
	if err != nil || version == "" {
		return nil, "", err
	}
	if r, err := decode(value); !errors.Is(err, errFormat1) {
		return r, version, err
	}
	r := &fleet.Record{Generation: 1, Ended: true}
	first, err := readSlot(value)
	if err != nil {
		return nil, "", err
	}
	r.Settings = view.Settings(first.storedSettings)
	if _, err := records.Swap(ctx, secretKey, "", []byte(first.Secret)); err != nil && !errors.Is(err, registry.ErrConflict) {
		return nil, "", err
	}
	values := [len(slotKeys)][]byte{value}
	for i := 1; i < len(slotKeys); i++ {
		if values[i], err = closeSlot(ctx, records, slotKeys[i]); err != nil {
			return nil, "", err
		}
	}
	if err := inherit(r, values[:], ttl); err != nil {
		return nil, "", err
	}
	if err := jobstore.Import(ctx, records, values[:]...); err != nil {
		return nil, "", err
	}
	version, err = records.Swap(ctx, recordKey, version, encode(r))
	return r, version, err
}

// closeSlot returns the last record of format 1 that a slot had, if any.
func closeSlot(ctx context.Context, records registry.Registry, key string) ([]byte, error) {
	value, version, err := records.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	if version != "" {
		var closed closedSlot
		if found, err := formatOf(value); err != nil {
			return nil, err
		} else if found == format {
			err = json.Unmarshal(value, &closed)
			return closed.Was, err
		}
	}
	closed, err := json.Marshal(closedSlot{format, value})
	if err == nil {
		_, err = records.Swap(ctx, key, version, closed)
	}
	return value, err
}

func readSlot(value []byte) (s slot, err error) {
	if json.Unmarshal(value, &s) != nil || s.Lease < fleet.MinLease || s.Lease > fleet.MaxLease {
		return s, errDamaged
	}
	return s, nil
}

// inherit gives r the slots' ceiling, and the wait that their leases are owed. With two slots closed no view
// can be chosen, and each that was chosen is in some slot, if only as accepted. A replica of the given TTL may
// have been joining.
func inherit(r *fleet.Record, values [][]byte, ttl time.Duration) error {
	var hosts, sessions time.Duration
	for _, value := range values {
		if len(value) == 0 {
			continue
		}
		s, err := readSlot(value)
		if err != nil {
			return err
		}
		if s.State != "free" {
			hosts, sessions = max(hosts, s.Lease), max(sessions, ttl)
		}
		views, err := s.views()
		if err != nil {
			return errDamaged
		}
		for _, v := range views {
			r.Ceiling = max(r.Ceiling, v.Ceiling)
			for _, c := range v.Clients() {
				sessions = max(sessions, min(c.TTL, view.MaxTTL))
			}
		}
	}
	r.Owed = hosts + sessions
	return nil
}

// views returns the one that the slot's member had installed, and the one that it had accepted.
func (s slot) views() (views []*view.View, err error) {
	for _, stored := range s.Store {
		var acceptor storage.Acceptor
		switch stored.Key {
		case journal.ViewKey:
			err = codec.Unmarshal(stored.Value, &acceptor.Value)
		case journal.AcceptorKey:
			err = codec.Unmarshal(stored.Value, &acceptor)
		}
		if err != nil {
			return nil, err
		}
		if acceptor.Value != nil {
			views = append(views, acceptor.Value)
		}
	}
	return views, nil
}
