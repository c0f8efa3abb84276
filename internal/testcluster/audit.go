package testcluster

import (
	"fmt"
	"slices"
	"sync"
)

// A claim is a lock or a term.
type claim struct {
	owner  string
	token  int64
	shared bool
	err    func() error
}

// An auditor checks each new claim on a name against those before it.
type auditor struct {
	mu      sync.Mutex
	ledgers map[string]*ledger
}

type ledger struct {
	live                  []claim
	lastWriter, lastOfAll int64
}

// leadership is the ledger of terms. No lock can have this name.
const leadership = ""

func (a *auditor) admit(name string, next claim) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ledgers == nil {
		a.ledgers = map[string]*ledger{}
	}
	if a.ledgers[name] == nil {
		a.ledgers[name] = new(ledger)
	}
	l := a.ledgers[name]
	// The others are read first, so one that is live overlaps next if next is too.
	l.live = slices.DeleteFunc(l.live, func(old claim) bool { return old.err() != nil })
	if next.err() != nil {
		return nil // it has come late, perhaps after its successor
	}
	for _, old := range l.live {
		if !old.shared || !next.shared {
			return fmt.Errorf("two holders of %.20q: %s with %d, and %s with %d", name, old.owner, old.token, next.owner, next.token)
		}
	}
	floor := l.lastWriter
	if !next.shared {
		floor, l.lastWriter = l.lastOfAll, next.token
	}
	l.live, l.lastOfAll = append(l.live, next), max(l.lastOfAll, next.token)
	if next.token <= floor {
		return fmt.Errorf("%s got %.20q with %d, which is not above %d", next.owner, name, next.token, floor)
	}
	return nil
}

func (c *Cluster) audit(name string, next claim) {
	if err := c.admit(name, next); err != nil {
		c.Error(err)
	}
}
