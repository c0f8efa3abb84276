package replica

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/fleet"
	"github.com/peerlock/peerlock/internal/host/jobstore"
	"github.com/peerlock/peerlock/registry"
)

// Format 1 had three records, called slots. Each was the store of one member, whose host renewed it for a
// lease. A host stops when it finds a newer format in its slot, or else when that lease ends.
var slotKeys = [...]string{recordKey, "slot-1", "slot-2"}

// A slot is what an upgrade needs of a record of format 1.
type slot struct {
	State  string        `json:"state"`
	Secret string        `json:"secret,omitempty"`
	Lease  time.Duration `json:"lease_ns"`
	storedSettings
	Store []struct {
		Key   uint64 `json:"key"`
		Value []byte `json:"value"`
	} `json:"store"`
}

// A closedSlot keeps a release of format 1 out of a slot, and keeps what that had for an upgrade that is repeated.
type closedSlot struct {
	Format int             `json:"format"`
	Was    json.RawMessage `json:"was,omitempty"`
}

// otherSlot looks for a cluster of format 1 that has lost its first slot, and may go on without. If there is one,
// it returns another slot's record with errFormat1.
func otherSlot(ctx context.Context, records registry.Registry) ([]byte, error) {
	for _, key := range slotKeys[1:] {
		value, _, err := records.Get(ctx, key)
		if err != nil {
			return nil, err
		}
		if found, _ := formatOf(value); found == 1 {
			return value, errFormat1
		}
	}
	return nil, nil
}

// upgrade ends the cluster of which one slot has been read, and returns the record from which the next is founded.
// Any number of replicas may run it at once, and stop at any point. The secret comes first, so that a replica
// which lacks the right to that key leaves the old cluster running. The first slot comes last, so that whoever
// finds the new format there finds all the rest done.
func upgrade(ctx context.Context, records registry.Registry, first []byte, ttl time.Duration) (
	r *fleet.Record, version string, err error,
) {
	s, err := readSlot(first)
	if err != nil {
		return nil, "", err
	}
	_, err = records.Swap(ctx, secretKey, "", []byte(s.Secret))
	if err != nil && !errors.Is(err, registry.ErrConflict) {
		return nil, "", err
	}
	values := [len(slotKeys)][]byte{first}
	for i := 1; i < len(slotKeys); i++ {
		if values[i], err = closeSlot(ctx, records, slotKeys[i]); err != nil {
			return nil, "", err
		}
	}
	// No view can be chosen now, and one of the closed slots has accepted the last. So whatever the first slot's
	// host goes on writing, the jobs need not be moved again.
	if err := jobstore.Import(ctx, records, values[:]...); err != nil {
		return nil, "", err
	}
	value, version, err := replace(ctx, records, recordKey, func(old []byte) ([]byte, error) {
		values[0] = old
		next := &fleet.Record{Generation: 1, Settings: view.Settings(s.storedSettings), Ended: true}
		err := inherit(next, values[:], ttl)
		return encode(next), err
	})
	if err != nil {
		return nil, "", err
	}
	r, err = decode(value)
	return r, version, err
}

// replace turns a key that is empty or of format 1 into one of this format, unless another replica has done
// that. It returns what the key then has.
func replace(ctx context.Context, records registry.Registry, key string, with func(old []byte) ([]byte, error)) (
	value []byte, version string, err error,
) {
	for {
		if value, version, err = records.Get(ctx, key); err != nil {
			return nil, "", err
		}
		if found, err := formatOf(value); len(value) > 0 && found != 1 {
			return value, version, err
		}
		if value, err = with(value); err != nil {
			return nil, "", err
		}
		if version, err = records.Swap(ctx, key, version, value); !errors.Is(err, registry.ErrConflict) {
			return value, version, err
		}
	}
}

// closeSlot returns the last record of format 1 that a slot had, if any.
func closeSlot(ctx context.Context, records registry.Registry, key string) ([]byte, error) {
	value, _, err := replace(ctx, records, key, func(old []byte) ([]byte, error) {
		closed := closedSlot{Format: format}
		if len(old) > 0 {
			s, err := readSlot(old)
			if err != nil {
				return nil, err
			}
			s.Secret = ""                   // which may be changed later, and must then be gone
			closed.Was, _ = json.Marshal(s) // this type always encodes
		}
		return json.Marshal(closed)
	})
	var closed closedSlot
	if err == nil {
		err = json.Unmarshal(value, &closed)
	}
	return closed.Was, err
}

func readSlot(value []byte) (s slot, err error) {
	if json.Unmarshal(value, &s) != nil || s.Lease < fleet.MinLease || s.Lease > fleet.MaxLease {
		return s, errDamaged
	}
	return s, nil
}

// inherit gives r the slots' ceiling, and the wait that their leases are owed. A replica of the given TTL may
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
		views, err := jobstore.ViewsIn(value)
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
