package jobstore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/base/journal"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/paxos"
	"github.com/peerlock/peerlock/internal/service"
	"github.com/peerlock/peerlock/registry"
)

// Keys returns the keys under which a registry has the jobs.
func Keys() []string { return service.JobKeys() }

// Import copies the jobs out of the slots' records of format 1, as the registry gave them. Empty
// ones are passed over. Call it once their cluster has stopped, and until it succeeds, before any
// job runs. It leaves alone a key that a run has written, so it may be repeated or late.
func Import(ctx context.Context, r registry.Registry, slotRecords ...[]byte) error {
	var all []StoredView
	for _, record := range slotRecords {
		views, err := ViewsIn(record)
		if err != nil {
			return fmt.Errorf("can't read the jobs in a slot's record: %w", err)
		}
		all = append(all, views...)
	}
	if len(all) == 0 {
		return nil
	}
	newest := slices.MaxFunc(all, StoredView.compare).View
	for i, value := range service.ImportedJobs(newest) {
		if value == nil {
			continue
		}
		if err := put(ctx, r, Keys()[i], value); err != nil {
			return fmt.Errorf("can't move the jobs to the key %q: %w", Keys()[i], err)
		}
	}
	return nil
}

func put(ctx context.Context, r registry.Registry, key string, value []byte) error {
	for {
		old, version, err := r.Get(ctx, key)
		if err != nil || !service.JobsUntouched(old) {
			return err
		}
		if _, err = r.Swap(ctx, key, version, value); !errors.Is(err, registry.ErrConflict) {
			return err
		}
	}
}

// A StoredView is one that a slot's member had installed, or had accepted in Paxos. A success was
// acknowledged once its view was chosen, which may be before any member had stored it as installed.
// One that was accepted and never chosen does no harm, since it too has only real successes.
type StoredView struct {
	*view.View
	ballot paxos.Ballot // at which it was accepted, or above all others if it was installed
}

// compare orders views as Paxos would choose among them.
func (v StoredView) compare(w StoredView) int {
	return cmp.Or(cmp.Compare(v.Number, w.Number), cmp.Compare(v.ballot.Round, w.ballot.Round),
		cmp.Compare(v.ballot.Proposer, w.ballot.Proposer))
}

// ViewsIn returns the views in a slot's record of format 1.
func ViewsIn(record []byte) (views []StoredView, err error) {
	if len(record) == 0 {
		return nil, nil
	}
	var slot struct {
		Store []struct {
			Key   uint64
			Value []byte
		}
	}
	if err := json.Unmarshal(record, &slot); err != nil {
		return nil, err
	}
	for _, entry := range slot.Store {
		var a paxos.Acceptor[view.View]
		switch entry.Key {
		case journal.ViewKey:
			a.Value, a.Accepted.Round = new(view.View), math.MaxUint64
			err = codec.Unmarshal(entry.Value, a.Value)
		case journal.AcceptorKey:
			err = codec.Unmarshal(entry.Value, &a)
		}
		switch {
		case err != nil:
			return nil, err
		case a.Value == nil:
		case !a.Value.Valid():
			return nil, errors.New("its view makes no sense")
		default:
			views = append(views, StoredView{a.Value, a.Accepted})
		}
	}
	return views, nil
}
