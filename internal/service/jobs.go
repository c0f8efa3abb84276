package service

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/service/locks"
	"github.com/peerlock/peerlock/internal/service/message"
	"github.com/peerlock/peerlock/internal/service/once"
)

// jobs is both sides of the record of Once, which is kept in the view.
type jobs struct {
	runner   *once.Runner   // asks, for this node's runs
	recorder *once.Recorder // answers, on a member
}

func newJobs(base cluster.Base) jobs {
	encode := func(m once.Message) []byte { return message.Encode(message.Message{Jobs: &m}) }
	return jobs{
		runner: once.NewRunner(once.RunnerConfig{
			Resend: lease.Heartbeat(base.Node.TTL), Session: base.Session,
			Send: func(r []once.Request) { base.Broadcast(encode(once.Message{Requests: r})) },
		}),
		recorder: once.NewRecorder(func(to alg.Session, r []once.Reply) {
			base.Reply(to, encode(once.Message{Replies: r}))
		}),
	}
}

func (s *upcalls) Receive(from peer.Process, datagram []byte) {
	m, v := message.Decode(datagram).Jobs, s.base.View()
	if m == nil {
		return
	}
	badRequest := func(r once.Request) bool {
		return len(r.Name) > locks.MaxName || !view.Owns(from.Incarnation, r.Session)
	}
	if v.IsVoter(s.base.Node.Store) && !slices.ContainsFunc(m.Requests, badRequest) {
		s.jobs.recorder.Receive(v, m.Requests)
	}
	badReply := func(r once.Reply) bool { return len(r.Request.Name) > locks.MaxName }
	if v.IsVoter(from.Store) && !slices.ContainsFunc(m.Replies, badReply) {
		s.jobs.runner.Receive(m.Replies)
	}
}

func (s *upcalls) Review() (wantsView bool) {
	s.jobs.runner.Work(s.now)
	return s.jobs.recorder.Wanted()
}

func (s *upcalls) Plan(next *view.View) { s.jobs.recorder.Plan(next) }

// OpenRun starts a run of Once, under a lock that this node holds.
func (s *Service) OpenRun(name string, token int64) *Run { return s.jobs.runner.Open(name, token) }

// AskRun makes a run's next request, and calls done with the reply.
func (s *Service) AskRun(r *Run, step RunStep, seq int64, done func(RunReply)) {
	s.jobs.runner.Ask(r, step, seq, done)
	s.base.AskReview()
}

// CloseRun ends a run, before its lock is unlocked.
func (s *Service) CloseRun(r *Run) {
	s.jobs.runner.Close(r)
	s.base.AskReview()
}
