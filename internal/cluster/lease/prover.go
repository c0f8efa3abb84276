package lease

import (
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
)

// A Query asks a grantor, or tells a prover, whose promises have run out.
type Query struct {
	Voters  uint64 // the version of the voters, which must be the receiver's too
	Reply   bool
	Attempt uint64 // 0 in the first round; in the second, which attempt this is
	// AsOf is a reading of the grantor's clock: in a first reply the time then, which
	// the second question hands back.
	AsOf    peer.Time
	Expired []alg.Session // in order
	// Overdue makes this a query about [Grantor.Overdue], whose answers prove no expiry.
	Overdue bool
}

// ProverConfig is a Prover's inputs and effects.
type ProverConfig struct {
	Overdue   bool          // it asks who is overdue, and not who has expired
	Timeout   time.Duration // of a second round
	Reachable func(peer.Incarnation) bool
	Send      func(to peer.Incarnation, q *Query)
	Broadcast func(to peer.Voters, q *Query)
}

// A Prover proves that leases have expired, under one set of voters.
//
// One round is no proof: voters answer at different times, and a session can live on
// from one's promise to another's. So once a majority has answered, the same processes
// are asked whether they have renewed since. For those that have not, no promise stood
// at the instant between the rounds. The session had no majority then, which is final.
type Prover struct {
	cfg     ProverConfig
	voters  peer.Voters
	version uint64

	answers  []answer
	attempts uint64
	deadline peer.Time // of the second round; 0 during the first
	proved   []alg.Session
}

// An answer is what one voter has said in the two rounds.
type answer struct {
	peer.Process
	asOf      peer.Time
	expired   []alg.Session
	confirmed []alg.Session // of those, by its second answer; nil until then
}

// NewProver returns a prover with no voters.
func NewProver(cfg ProverConfig) *Prover { return &Prover{cfg: cfg} }

// SetVoters discards all that was gathered or proved under other voters.
func (p *Prover) SetVoters(voters peer.Voters, version uint64) {
	if version != p.version {
		*p = Prover{cfg: p.cfg, voters: voters, version: version, attempts: p.attempts}
	}
}

// Proved reports whether the session's lease is proved to have expired.
func (p *Prover) Proved(s alg.Session) bool { return slices.Contains(p.proved, s) }

// Forget drops the proofs that are no longer needed.
func (p *Prover) Forget(keep func(alg.Session) bool) {
	p.proved = slices.DeleteFunc(p.proved, func(s alg.Session) bool { return !keep(s) })
}

// Ask starts or repeats a round, if some suspect is not yet proved expired.
func (p *Prover) Ask(now peer.Time, suspects []alg.Session) {
	if p.deadline != 0 && now >= p.deadline {
		p.deadline, p.answers = 0, nil
	}
	if p.deadline != 0 {
		p.askAgain()
	} else if slices.ContainsFunc(suspects, func(s alg.Session) bool { return !p.Proved(s) }) {
		p.cfg.Broadcast(p.voters, &Query{Voters: p.version, Overdue: p.cfg.Overdue})
	}
}

func (p *Prover) askAgain() {
	for _, r := range p.answers {
		p.cfg.Send(r.Incarnation, &Query{Voters: p.version, Attempt: p.attempts, AsOf: r.asOf, Overdue: p.cfg.Overdue})
	}
}

// Receive takes a voter's answer, and reports whether that has proved anything.
func (p *Prover) Receive(now peer.Time, from peer.Process, q *Query) (proved bool) {
	switch {
	case q.Overdue != p.cfg.Overdue:
	case p.deadline == 0 && q.Attempt == 0:
		p.onFirstAnswer(now, answer{Process: from, asOf: q.AsOf, expired: q.Expired})
	case p.deadline != 0 && q.Attempt == p.attempts:
		return p.onSecondAnswer(from.Incarnation, q.Expired)
	}
	return false
}

func (p *Prover) onFirstAnswer(now peer.Time, r answer) {
	p.answers = append(slices.DeleteFunc(p.answers, func(old answer) bool { return old.Store == r.Store }), r)
	if len(p.agreed(r.expired, func(r answer) []alg.Session { return r.expired })) > 0 {
		p.attempts++
		p.deadline = now + p.cfg.Timeout
		p.askAgain()
	}
}

// onSecondAnswer goes by incarnation, so a voter that has restarted has no say.
func (p *Prover) onSecondAnswer(from peer.Incarnation, expired []alg.Session) bool {
	waiting := false
	for i := range p.answers {
		if r := &p.answers[i]; r.Incarnation == from {
			renewed := func(s alg.Session) bool { return !lists(expired, s) }
			r.confirmed = slices.DeleteFunc(append([]alg.Session{}, r.expired...), renewed)
		} else {
			waiting = waiting || r.confirmed == nil && p.cfg.Reachable(r.Incarnation)
		}
	}
	proved := p.agreed(expired, func(r answer) []alg.Session { return r.confirmed })
	p.proved = append(p.proved, proved...)
	if len(proved) > 0 || !waiting {
		p.deadline, p.answers = 0, nil
	}
	return len(proved) > 0
}

// agreed returns the unproved candidates that a majority of the answers lists.
func (p *Prover) agreed(candidates []alg.Session, list func(answer) []alg.Session) []alg.Session {
	return slices.DeleteFunc(slices.Clone(candidates), func(s alg.Session) bool {
		return p.Proved(s) || !p.voters.Majority(func(voter peer.StoreID) bool {
			return slices.ContainsFunc(p.answers, func(r answer) bool { return r.Store == voter && lists(list(r), s) })
		})
	})
}

func lists(sorted []alg.Session, s alg.Session) bool {
	_, ok := slices.BinarySearch(sorted, s)
	return ok
}
