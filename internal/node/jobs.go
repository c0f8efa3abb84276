package node

import (
	"slices"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/service/locks"
	"github.com/peerlock/peerlock/internal/service/once"
)

func (n *Node) newRunner() *once.Runner {
	return once.NewRunner(once.RunnerConfig{
		Resend: lease.Heartbeat(n.cfg.TTL), Session: n.Session,
		Send: func(r []once.Request) {
			n.mail.broadcast(n.current.voters, wire.Envelope{Jobs: &once.Message{Requests: r}})
		},
	})
}

// sendReplies brings a client the view as well, which it would not otherwise be told of.
func (n *Node) sendReplies(to alg.Session, replies []once.Reply) {
	if s := n.View().Session(to); s != nil {
		e := wire.Envelope{Jobs: &once.Message{Replies: replies}}
		if s.Store == 0 {
			e.News = n.viewFor(s.Process())
		}
		n.mail.sendTo(s.Incarnation, e)
	}
}

func (n *Node) onJobs(e *wire.Envelope) {
	if e.View > n.View().Number {
		n.postpone(e)
		return
	}
	invalid := func(r once.Request) bool {
		return len(r.Name) > locks.MaxName || !view.Owns(e.From.Incarnation, r.Session)
	}
	if n.IsVoter() && !slices.ContainsFunc(e.Jobs.Requests, invalid) {
		n.recorder.Receive(n.View(), e.Jobs.Requests)
	}
	if n.View().IsVoter(e.From.Store) && !slices.ContainsFunc(e.Jobs.Replies, func(r once.Reply) bool { return len(r.Request.Name) > locks.MaxName }) {
		n.runner.Receive(e.Jobs.Replies)
	}
	n.schedule.replan = true
}

// OpenRun starts a run of Once, under a lock that this node holds.
func (n *Node) OpenRun(name string, token int64) *once.Run { return n.runner.Open(name, token) }

// AskRun makes a run's next request, and calls done with the reply.
func (n *Node) AskRun(r *once.Run, kind once.Kind, seq int64, done func(once.Reply)) {
	n.runner.Ask(r, kind, seq, done)
	n.schedule.replan = true
}

// CloseRun ends a run, before its lock is unlocked.
func (n *Node) CloseRun(r *once.Run) {
	n.runner.Close(r)
	n.schedule.replan = true
}

// ClusterTime returns a Unix time that the clocks of a majority of members have reached,
// or 0 if too few are heard.
func (n *Node) ClusterTime() time.Duration { return n.facts().TimeOfDay(n.current.voters) }
