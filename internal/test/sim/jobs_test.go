package sim

import (
	"flag"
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

func init() { flag.BoolVar(&alwaysJobs, "jobs", false, "give every seed callers of Once and Every") }

// job waits for a call, which must return nil.
func (s script) job(j *Job, ran bool) {
	s.t.Helper()
	s.await("the job is over", func() bool { return j.Over })
	s.expect(fmt.Sprintf("ran %v, and not %v with %v", ran, j.Ran, j.Result), j.Ran == ran && j.Result == nil)
}

// change names the change that an envelope asks for, or returns "".
func change(e *wire.Envelope) string {
	m := message.Decode(e.Datagram).Jobs
	if m == nil || m.Requests == nil {
		return ""
	}
	switch r := m.Requests[0]; {
	case r.Kind == once.Erase:
		return "erase"
	case r.Kind != once.Write:
		return ""
	case r.Job.Open():
		return "begin"
	}
	return "end"
}

// tape keeps a copy of the first request for each change, and loses all for one.
func (s script) tape(lose string) map[string][]byte {
	frames := make(map[string][]byte)
	s.drop(func(_, _ *Node, e *wire.Envelope) bool {
		what := change(e)
		if what != "" && frames[what] == nil {
			frames[what], _ = codec.Marshal(e)
		}
		return what != "" && what == lose
	})
	return frames
}

// keepViewsFrom has a member hear of no new view, and answer before the others.
func (s script) keepViewsFrom(stale *Node) {
	s.Intercept = func(from, to *Node, e *wire.Envelope) time.Duration {
		switch {
		case to == stale && !from.Client && (e.News != nil || e.Paxos != nil):
			return Drop
		case to.Client && e.Datagram != nil && from != stale:
			return 10 * time.Millisecond
		}
		return 0
	}
}

// uncoordinatedBy returns a name in whose lock a member has no part, under Centralized.
func (s script) uncoordinatedBy(member, caller *Node) string {
	for i := 0; ; i++ {
		name, before := fmt.Sprint("job", i), member.proc.Counts().Posted
		s.hold(caller, name).Unlock()
		if member.proc.Counts().Posted == before {
			return name
		}
	}
}

func TestJobsAreNotReadFromAStaleMember(t *testing.T) {
	s, n := newScript(t, "centralized", 3)
	first, second := s.client(), s.client()
	name := s.uncoordinatedBy(n[2], first)
	s.job(first.Once(name, 1, 0, true), true)
	s.Run(s.TTL)
	s.keepViewsFrom(n[2])
	s.job(first.Forget(name), false)
	s.job(second.Once(name, 1, 0, true), true)
}

// A member that is behind the asker would find a conflict where there is none.
func TestJobsAreNotAcknowledgedByAStaleMember(t *testing.T) {
	s, n := newScript(t, "lin", 3)
	client := s.client()
	s.job(client.Once("job", 1, 0, true), true)
	s.Run(s.TTL)
	s.drop(func(from, to *Node, e *wire.Envelope) bool { return to == n[2] && (e.News != nil || e.Paxos != nil) })
	s.job(client.Once("job", 2, 0, true), true)
	s.drop(func(from, to *Node, e *wire.Envelope) bool {
		return to == n[2] && (e.News != nil || e.Paxos != nil) || from == n[1] && e.Datagram != nil
	})
	j := client.Once("job", 2, 0, true)
	s.Run(s.TTL / 16)
	s.expect("a member that lacks the client's view does not answer", !j.Over && j.lock == nil)
	s.Intercept = nil
	s.job(j, false)
}

func TestJobsAreAnsweredOnlyWithTheirView(t *testing.T) {
	s, n := newScript(t, "lin", 3)
	s.drop(func(_, to *Node, e *wire.Envelope) bool { return to == n[2] && (e.News != nil || e.Paxos != nil) })
	j := n[2].Once("job", 1, 0, true)
	s.Run(s.TTL / 16)
	s.expect("the try is in a view that its node lacks", len(s.View().Jobs) == 1 && !j.Ran)
	s.Intercept = nil
	s.job(j, true)
}

// unrecordedSuccess has a client run a job and lose its lock, while the success can't get through.
func (s script) unrecordedSuccess() (frame []byte) {
	client := s.client()
	frames := s.tape("end")
	j := client.Once("job", 1, 0, true)
	s.await("the success is sent", func() bool { return frames["end"] != nil })
	j.Unlock()
	return frames["end"]
}

func TestJobsIgnoreASuccessOnceTheNextTryHasBegun(t *testing.T) {
	s, n := newScript(t, "lin", 3)
	late := s.unrecordedSuccess()
	next := n[1].Once("job", 1, s.TTL/4, false)
	s.await("the next holder runs", func() bool { return next.Ran })
	s.Inject(n[0], late)
	s.Intercept = nil
	s.await("the next holder fails", func() bool { return next.Over })
	s.job(n[1].Once("job", 1, 0, true), true)
}

func TestJobsWaitAMomentForALateSuccess(t *testing.T) {
	s, n := newScript(t, "lin", 3)
	s.unrecordedSuccess()
	next := n[1].Once("job", 1, 0, true)
	s.Run(s.TTL / 8)
	s.Intercept = nil
	s.job(next, false)
}

func TestJobsStayForgottenThroughLateCopies(t *testing.T) {
	s, n := newScript(t, "lin", 3)
	client := s.client()
	frames := s.tape("")
	s.job(client.Once("job", 1, 0, true), true)
	s.job(client.Forget("job"), false)
	for _, what := range []string{"begin", "end"} {
		s.Inject(n[0], frames[what])
		s.Run(s.TTL / 16)
		s.expect("no record after a late "+what, len(s.View().Jobs) == 0)
	}
	s.job(n[1].Once("job", 1, 0, true), true)

	s.Inject(n[0], frames["erase"])
	s.Run(s.TTL / 16)
	s.job(n[2].Once("job", 1, 0, true), false)
}

func TestJobsKeepToTheLimitAndShareViews(t *testing.T) {
	s, n := newScript(t, "lin", 3)
	before := s.View().Number
	var jobs []*Job
	for i := range view.MaxJobs + 50 {
		jobs = append(jobs, n[i%3].Once(fmt.Sprint("job", i), 1, 0, true))
	}
	s.await("all are over", func() bool { return len(s.jobWorld.callers) == 0 })
	refused := slices.DeleteFunc(jobs, func(j *Job) bool { return j.Result == nil || j.Ran })
	s.expect(fmt.Sprint("50 refusals, not ", len(refused)), len(refused) == 50 && len(s.View().Jobs) == view.MaxJobs)
	s.expect(fmt.Sprint("few views, not ", s.View().Number-before), s.View().Number-before < 40)
}

func TestJobsTakeBackATryThatNeverStarted(t *testing.T) {
	s, _ := newScript(t, "lin", 3)
	client := s.client()
	frames := s.tape("")
	cancelled := client.Once("job", 1, 0, true)
	s.await("the try is sent", func() bool { return frames["begin"] != nil })
	cancelled.Stop()
	s.await("it is on record", func() bool { return len(s.View().Jobs) == 1 })
	s.await("it is taken back", func() bool { return len(s.View().Jobs) == 0 && !cancelled.Ran })
}

// calmExploration is a cluster on which a check of an exploration can be run alone.
func calmExploration(t *testing.T) jobLoad {
	s, _ := newScript(t, "lin", 3)
	t.Cleanup(s.stopJobs)
	return jobLoad{&exploration{World: s.World}}
}

func TestJobsAreRetriedWithGrowingPauses(t *testing.T) { calmExploration(t).checkRetries() }

func TestJobsThatAlwaysDieAreLeft(t *testing.T) {
	for _, death := range []outcome{panics, vanishes, kills} {
		calmExploration(t).checkDeathsBy(death)
	}
}

func TestJobsHaveAStrictChecker(t *testing.T) {
	ask := func(q once.Request, verdict once.Verdict) func(*record) bool {
		return func(r *record) bool {
			r.asked(q)(once.Reply{Verdict: verdict})
			return true
		}
	}
	success := once.Request{Kind: once.Write, Job: view.Job{Seq: 1, Succeeded: 1}}
	finish, unanswered := ask(success, once.Done), ask(success, once.Failed)
	forget := ask(once.Request{Kind: once.Erase}, once.Done)
	run := func(r *record) bool { return r.ran(1) }
	skip := func(r *record) bool { return r.skipped(1, r.mark()) }
	for name, events := range map[string][]func(*record) bool{
		"a skip of what never ran":   {run, skip},
		"a second run":               {run, finish, skip, run},
		"a run after a skip":         {run, unanswered, skip, run},
		"a success after the next":   {run, unanswered, run, skip},
		"a skip of a forgotten name": {run, finish, forget, skip},
	} {
		var r record
		for i, event := range events {
			if event(&r) != (i < len(events)-1) {
				t.Errorf("%s: event %d is misjudged", name, i)
			}
		}
	}
}
