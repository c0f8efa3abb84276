package peerlock_test

import (
	"context"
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

func (c *cluster) audit(name string, next claim) {
	if err := c.admit(name, next); err != nil {
		c.Error(err)
	}
}

// A term is one run of a Lead function.
type term struct {
	ctx    context.Context
	number int64
}

// A campaign is a call of Lead whose function lasts as long as its term.
type campaign struct {
	future[struct{}]
	terms    chan term
	withdraw context.CancelFunc
}

// lead stands for election. After each term, the function runs windUp if there is one.
func (n *node) lead(windUp func()) *campaign {
	ctx, cancel := context.WithCancel(n.c.ctx)
	cp, process := &campaign{terms: make(chan term, 100), withdraw: cancel}, n.Node
	cp.future = spawn(n.c, func() (struct{}, error) {
		return struct{}{}, process.Lead(ctx, func(ctx context.Context, number int64) error {
			n.c.audit(leadership, claim{n.id, number, false, ctx.Err})
			cp.terms <- term{ctx, number}
			if <-ctx.Done(); windUp != nil {
				windUp()
			}
			return nil
		})
	})
	return cp
}

// win waits for a term that is live.
func (cp *campaign) win() term {
	cp.c.Helper()
	for {
		select {
		case t := <-cp.terms:
			if t.ctx.Err() == nil {
				return t
			}
		case <-cp.done:
			cp.c.Fatalf("Lead returned: %v", cp.err)
		}
	}
}

// agree waits until all the nodes name leader, and returns the term.
func (c *cluster) agree(leader *node, nodes ...*node) (term int64) {
	c.Helper()
	c.eventually(leader.id+" leads", func() bool {
		term = leader.Status().Term
		return !slices.ContainsFunc(nodes, func(n *node) bool {
			s := n.Status()
			return s.Leader != leader.id || s.Term != term
		})
	})
	return term
}
