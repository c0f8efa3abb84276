package group

import (
	"errors"
	"fmt"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/codec"
	"github.com/peerlock/peerlock/internal/journal"
)

// A pledge is an acceptor's durable state. Its format is positional.
type pledge struct {
	Instance           uint64 // the view being chosen
	Promised, Accepted Ballot
	Value              *View
}

// departure is the durable note of a clean exit.
type departure struct{ Session alg.Session }

func (g *Group) load(stored []journal.Record) error {
	var (
		view View
		p    pledge
		left departure
	)
	for _, r := range stored {
		var err error
		switch r.Key {
		case journal.ViewKey:
			if err = codec.Unmarshal(r.Value, &view); err == nil && !view.sound() {
				err = errors.New("the view makes no sense")
			}
		case journal.AcceptorKey:
			if err = codec.Unmarshal(r.Value, &p); err == nil && p.Value != nil && (p.Value.Number != p.Instance || !p.Value.sound()) {
				err = errors.New("the accepted view makes no sense")
			}
		case journal.LeftKey:
			err = codec.Unmarshal(r.Value, &left)
		}
		if err != nil {
			return fmt.Errorf("record %d is damaged: %w", r.Key, err)
		}
	}
	if view.Number > 0 {
		if !view.Votes(g.cfg.Disk) {
			return ErrRemoved
		}
		if _, err := g.cfg.Settings.Merge(view.Settings); err != nil {
			return fmt.Errorf("the options don't match the stored cluster, whose settings are fixed: %w", err)
		}
		g.enrolled = true
		g.adopt(&view)
	}
	if p.Instance == view.Number+1 {
		g.pledge = p
	}
	g.left = left.Session
	return nil
}

// storeView need not be waited for. A view that is lost is learned again, and
// the journal puts it on disk no later than any pledge that follows it.
func (g *Group) storeView() {
	if g.Votes() || g.enrolled && g.view.confirmed() {
		store(g, journal.ViewKey, g.view)
	}
}

func store[T View | pledge | departure](g *Group, key uint64, value *T) journal.Ticket {
	data, err := codec.Marshal(value)
	if err != nil {
		panic(err) // these types always encode
	}
	return g.journal.Put(key, data)
}
