package testcluster

import (
	"sync"

	"github.com/peerlock/peerlock/internal/test/exclusion"
)

// leadership is the name under which terms are audited. No lock can have it.
const leadership = ""

// A holder is a node with a lock or a term, which lasts until err returns an error.
type holder struct {
	id  string
	err func() error
}

func (h *holder) String() string { return h.id }
func (h *holder) ended() bool    { return h.err() != nil }

// An auditor feeds the grants that concurrent callers see to a checker for each name.
type auditor struct {
	mu       sync.Mutex
	checkers map[string]*exclusion.Checker[*holder]
}

func (a *auditor) grant(name string, h exclusion.Hold[*holder]) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.checkers == nil {
		a.checkers = map[string]*exclusion.Checker[*holder]{}
	}
	if a.checkers[name] == nil {
		a.checkers[name] = new(exclusion.Checker[*holder])
	}
	// The earlier holders are polled first. If one of them is live and then h is too,
	// both were live at the first poll.
	a.checkers[name].ReleaseFunc((*holder).ended)
	if h.Holder.ended() {
		return nil // its successor may have been audited already
	}
	return a.checkers[name].Grant(h)
}

// audit fails the test if a grant to n breaks a rule of package exclusion.
func (n *Node) audit(name string, shared bool, token int64, ended func() error) {
	h := exclusion.Hold[*holder]{Holder: &holder{n.ID, ended}, Shared: shared, Token: token}
	if err := n.c.auditor.grant(name, h); err != nil {
		n.c.Errorf("%.20q: %v", name, err)
	}
}
