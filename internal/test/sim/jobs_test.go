package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/service/message"
	"github.com/peerlock/peerlock/internal/service/once"
)

func (s script) job(j *Job, verdict once.Verdict) {
	s.t.Helper()
	s.await("the job is over", func() bool { return j.Over })
	s.expect(fmt.Sprintf("the verdict %d, not %d", verdict, j.Verdict), j.Verdict == verdict)
}

// tape keeps a copy of the first request of each kind, and loses all of one kind.
func (s script) tape(lose once.Kind) map[once.Kind][]byte {
	frames := make(map[once.Kind][]byte)
	s.drop(func(_, _ *Node, e *wire.Envelope) bool {
		jobs := message.Decode(e.Datagram).Jobs
		if jobs == nil || jobs.Requests == nil {
			return false
		}
		kind := jobs.Requests[0].Kind
		if frames[kind] == nil {
			frames[kind], _ = codec.Marshal(e)
		}
		return kind == lose
	})
	return frames
}

func TestJobsAreNotReadFromAStaleMember(t *testing.T) {
	s, n := newScript(t, "centralized", 3)
	first, second := s.client(), s.client()
	// The name's coordinator is a or b. The stale member c answers before they do.
	name := ""
	for i := 0; name == ""; i++ {
		before := n[2].proc.Counts().Posted
		s.hold(first, fmt.Sprint("job", i)).Unlock()
		if n[2].proc.Counts().Posted == before {
			name = fmt.Sprint("job", i)
		}
	}
	s.job(first.Once(name, 1, 0, true), once.Granted)
	s.Run(s.TTL)
	s.Intercept = func(from, to *Node, e *wire.Envelope) time.Duration {
		switch {
		case to == n[2] && !from.Client && (e.News != nil || e.Paxos != nil):
			return Drop
		case to.Client && e.Datagram != nil && from != n[2]:
			return 10 * time.Millisecond
		}
		return 0
	}
	s.job(first.Forget(name), once.Granted)
	s.job(second.Once(name, 1, 0, true), once.Granted)
}

func TestJobsAreAnsweredOnlyWithTheirView(t *testing.T) {
	s, n := newScript(t, "lin", 3)
	s.drop(func(_, to *Node, e *wire.Envelope) bool { return to == n[2] && (e.News != nil || e.Paxos != nil) })
	j := n[2].Once("job", 1, 0, true)
	s.Run(s.TTL / 16)
	s.expect("the claim is in a view that its node lacks", len(s.View().Jobs) == 1 && !j.Ran)
	s.Intercept = nil
	s.job(j, once.Granted)
}

func TestJobsIgnoreAFinishOnceTheNextHolderHasClaimed(t *testing.T) {
	s, n := newScript(t, "lin", 3)
	client := s.client()
	frames := s.tape(once.Finish)
	j := client.Once("job", 1, 0, true)
	s.await("the finish is sent", func() bool { return frames[once.Finish] != nil })
	j.Unlock()
	next := n[1].Once("job", 1, s.TTL/4, false)
	s.await("the next holder runs", func() bool { return next.Ran })
	s.Inject(n[0], frames[once.Finish])
	s.job(next, once.Granted)
	s.Intercept = nil
	s.job(n[1].Once("job", 1, 0, true), once.Granted)
}

func TestJobsStayForgottenThroughLateCopies(t *testing.T) {
	s, n := newScript(t, "lin", 3)
	client := s.client()
	frames := s.tape(once.Abandon)
	s.job(client.Once("job", 1, 0, true), once.Granted)
	s.job(client.Forget("job"), once.Granted)
	for _, kind := range []once.Kind{once.Claim, once.Finish} {
		s.Inject(n[0], frames[kind])
		s.Run(s.TTL / 16)
	}
	s.job(n[1].Once("job", 1, 0, true), once.Granted)

	s.Inject(n[0], frames[once.Forget])
	s.Run(s.TTL / 16)
	s.job(n[2].Once("job", 1, 0, true), once.Skipped)
}

func TestJobsKeepToTheLimitAndShareViews(t *testing.T) {
	s, n := newScript(t, "lin", 3)
	before := s.View().Number
	var jobs []*Job
	for i := range view.MaxJobs + 50 {
		jobs = append(jobs, n[i%3].Once(fmt.Sprint("job", i), 1, 0, true))
	}
	s.await("all are over", func() bool { return jobs[0].Over && !slices.ContainsFunc(jobs, func(j *Job) bool { return !j.Over }) })
	refused := slices.DeleteFunc(jobs, func(j *Job) bool { return j.Verdict != once.Full || j.Ran })
	s.expect(fmt.Sprint("50 refusals, not ", len(refused)), len(refused) == 50 && len(s.View().Jobs) == view.MaxJobs)
	s.expect(fmt.Sprint("few views, not ", s.View().Number-before), s.View().Number-before < 40)
}

func TestJobsThatNeverSucceedKeepNoPlace(t *testing.T) {
	s, n := newScript(t, "lin", 3)
	placed := func(want int) {
		t.Helper()
		s.await(fmt.Sprint(want, " jobs"), func() bool { return len(s.View().Jobs) == want })
	}
	n[0].Once("fails", 1, s.TTL/16, false)
	placed(1)
	placed(0)

	client := s.client()
	cancelled := client.Once("is cancelled", 1, 0, true)
	s.await("the claim is sent", func() bool { return cancelled.run != nil })
	cancelled.Stop()
	placed(1)
	placed(0)

	client.Once("dies", 1, s.TTL, true)
	placed(1)
	client.Crash()
	placed(0)
}

func TestJobsHaveAStrictChecker(t *testing.T) {
	told := func(kind once.Kind, verdict once.Verdict) once.Reply {
		return once.Reply{Request: once.Request{Kind: kind, Seq: 1}, Verdict: verdict, Job: view.Job{Seq: 1}}
	}
	run, skip := told(once.Claim, once.Granted), told(once.Claim, once.Skipped)
	finish, unanswered, forget := told(once.Finish, once.Granted), told(once.Finish, once.Lost), told(once.Forget, once.Granted)
	for name, replies := range map[string][]once.Reply{
		"a skip of what never ran":   {run, skip},
		"a second run":               {run, finish, skip, run},
		"a run after a skip":         {run, unanswered, skip, run},
		"a finish after the next":    {run, unanswered, run, skip},
		"a skip of a forgotten name": {run, finish, forget, skip},
	} {
		var r record
		for i, reply := range replies {
			if r.asked(reply.Request.Kind, 1); r.explains(reply) != (i < len(replies)-1) {
				t.Errorf("%s: reply %d is misjudged", name, i)
			}
		}
	}
}
