package lin_test

import (
	"testing"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/algorithms/lin"
	"github.com/peerlock/peerlock/internal/base/compact"
)

// A slowHost leaves long work undone until it is told to do it.
type slowHost struct {
	alg.Env
	tasks  compact.Tasks
	grants int
}

func (h *slowHost) Ledger() alg.Ledger   { return oneVote{} }
func (h *slowHost) Defer(t compact.Task) { h.tasks.Add(t) }

func (h *slowHost) Send(_ alg.Session, m alg.Message) {
	if m.Kind == alg.Grant {
		h.grants++
	}
}

// oneVote is a disk that commits at once, and has session 1's vote for "held".
type oneVote struct{ alg.Ledger }

func (oneVote) Record(string, alg.Session)        {}
func (oneVote) Recorded(string, alg.Session) bool { return true }

func (oneVote) Recovered(visit func(string, alg.Session)) func() bool {
	return func() bool {
		visit("held", 1)
		return false
	}
}

func TestNoVoteIsGivenUntilTheStoredOnesAreLoaded(t *testing.T) {
	host := new(slowHost)
	m := lin.New(host, &alg.Roster{Live: func(alg.Session) bool { return true }})
	for i, name := range []string{"held", "free"} {
		r := alg.Request{Name: name, Stamp: alg.Stamp{Time: int64(i + 1), Session: 2}}
		m.Receive(2, alg.Message{Kind: alg.Ask, Request: r})
	}
	if host.grants != 0 {
		t.Errorf("%d votes were given while loading", host.grants)
	}
	host.tasks.Run(100)
	if host.grants != 1 {
		t.Errorf("%d votes were given, want one for the free name", host.grants)
	}
}
