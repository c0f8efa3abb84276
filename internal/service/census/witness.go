package census

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/service/control"
)

// maxQuestions bounds the questions about one name, at several for every session of a full cluster.
const maxQuestions = 40_000

// A witness is the questions that this node has been asked.
type witness struct {
	subjects  compact.Table[string, subject]
	tasks     compact.Tasks
	reviewDue bool // a review of all subjects is queued, and has not begun
}

// A subject is a name that somebody has asked about.
type subject struct {
	name      string
	questions []question
	answer    []alg.Share // as last sent
	reviewDue bool
}

type question struct {
	alg.Stamp
	answered bool // it has had the subject's answer
}

func (b *Bureau) onCount(r alg.Request) {
	s := b.subjects.Get(r.Name)
	if s == nil && b.subjects.Len() < alg.MaxRequests {
		s = b.subjects.Add(r.Name)
		s.name = r.Name
	}
	if s != nil && len(s.questions) < maxQuestions {
		s.questions = append(s.questions, question{Stamp: r.Stamp})
		b.Review(r.Name)
	}
}

func (b *Bureau) onStop(r alg.Request) {
	if s := b.subjects.Get(r.Name); s != nil {
		b.forget(s, func(q question) bool { return q.Stamp == r.Stamp })
	}
}

func (b *Bureau) forget(s *subject, over func(question) bool) {
	s.questions = slices.DeleteFunc(s.questions, over)
	if len(s.questions) == 0 {
		b.subjects.Delete(s.name)
	}
}

// Review says that this node's answer about a name may have changed.
func (b *Bureau) Review(name string) {
	s := b.subjects.Get(name)
	if s == nil || s.reviewDue {
		return
	}
	s.reviewDue = true
	b.tasks.Then(func() {
		s.reviewDue = false
		b.answer(s)
	})
}

// ReviewAll says that any answer may have changed. It costs no message unless one has.
func (b *Bureau) ReviewAll() {
	if b.reviewDue || b.subjects.Len() == 0 {
		return
	}
	b.reviewDue = true
	b.tasks.Then(func() {
		b.reviewDue = false
		b.tasks.Add(b.subjects.Walk(func(s *subject) {
			b.forget(s, func(q question) bool { return !b.view.Has(q.Session) })
			b.answer(s)
		}))
	})
}

// answer tells each asker what it has not heard.
func (b *Bureau) answer(s *subject) {
	shares, known := b.cfg.Shares(s.name)
	if !known {
		return
	}
	news := !slices.Equal(shares, s.answer)
	s.answer = shares
	for i := range s.questions {
		if q := &s.questions[i]; news || !q.answered {
			q.answered = true
			r := alg.Request{Stamp: q.Stamp}
			b.cfg.Send(q.Session, control.Message{Kind: control.Counted, Request: r, Shares: shares})
		}
	}
}

// Work does up to budget pieces of long work, and returns what is left of the budget.
func (b *Bureau) Work(budget int) int { return b.tasks.Run(budget) }

// Behind reports whether long work is left.
func (b *Bureau) Behind() bool { return b.tasks.Pending() }
