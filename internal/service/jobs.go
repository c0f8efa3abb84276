package service

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/service/message"
	"github.com/peerlock/peerlock/internal/service/once"
)

// jobs is both sides of the jobs' records.
type jobs struct {
	runner *once.Runner // asks, for this node's calls

	// A member answers with its keeper if it has a registry, and otherwise with its recorder.
	recorder *once.Recorder
	keeper   *once.Keeper

	// joined is set once this process has had a session. Until then it may lack a view from which
	// its predecessor answered, and that was not on disk yet.
	joined bool
}

func newJobs(base cluster.Base) jobs {
	return jobs{
		runner: once.NewRunner(once.RunnerConfig{
			Resend: lease.Heartbeat(base.Node.TTL), View: base.View, Session: base.Session, Reaches: base.Reaches,
			Send: func(m *once.Message) { base.Broadcast(message.Encode(message.Message{Jobs: m})) },
		}),
		recorder: once.NewRecorder(replier(base)),
	}
}

func replier(base cluster.Base) func(alg.Session, *once.Message) {
	return func(to alg.Session, m *once.Message) { base.Reply(to, message.Encode(message.Message{Jobs: m})) }
}

// UseJobStore has a member keep the jobs' records in a registry, and not in the view. Call it
// before the first step.
func (s *Service) UseJobStore(store JobStore) {
	s.jobs.keeper = once.NewKeeper(once.KeeperConfig{Store: store, View: s.base.View, Send: replier(s.base)})
}

func (s *upcalls) Receive(from peer.Process, datagram []byte) {
	m, v, self := message.Decode(datagram).Jobs, s.base.View(), s.base.Node.Store
	if m == nil {
		return
	}
	if v.IsVoter(from.Store) {
		s.jobs.runner.Receive(from.Store, m)
	}
	switch {
	case !v.IsVoter(self) || !view.Owns(from.Incarnation, m.Session):
	case s.jobs.keeper != nil:
		s.jobs.keeper.Receive(self, m)
	case s.jobs.joined:
		s.jobs.recorder.Receive(v, m)
	}
}

func (s *upcalls) Review() (wantsView bool) {
	s.jobs.joined = s.jobs.joined || s.base.Session() != 0
	s.jobs.runner.Work(s.now)
	return s.jobs.recorder.Wanted()
}

func (s *upcalls) Plan(next *view.View) { s.jobs.recorder.Plan(next) }

// AskJobs makes a request of the jobs' records, and calls done with the reply. Abandon gives up
// the wait if there has been none, and returns what the registry has to do with that, or "".
func (s *Service) AskJobs(r JobRequest, done func(JobReply)) (abandon func() (trouble string)) {
	t := s.jobs.runner.Ask(r, done)
	s.base.AskReview()
	return func() string {
		s.jobs.runner.Abandon(t)
		return t.Trouble()
	}
}

// TakeJobTrouble returns a failure of the registry that has held a job up since the last call, or "".
func (s *Service) TakeJobTrouble() string { return s.jobs.runner.TakeTrouble() }

// What the hosts of jobs need of package once, where each is documented.
type (
	// A JobWaiter is how the steps of a job wait.
	JobWaiter = once.Waiter
	// A JobCaller is the host of one call.
	JobCaller = once.Caller
	// A JobHolder is that under the job's lock.
	JobHolder = once.Holder
	// A JobObserver is told how a repeated job is doing.
	JobObserver = once.Observer
	// A JobRequest asks something of the records.
	JobRequest = once.Request
	// A JobReply answers it.
	JobReply = once.Reply
	// A JobStore is a registry, as a member uses it.
	JobStore = once.Store

	// A Timetable gives a job's ticks.
	Timetable = once.Timetable
	// A Period is the timetable of Every.
	Period = once.Period
	// A Calendar is that of Schedule.
	Calendar = once.Calendar
)

// Limits on ticks.
const (
	MinPeriod = once.MinPeriod
	FarAhead  = once.FarAhead
)

// Once is the steps of a call of Once. They run outside the machine's, and wait through c.
func Once(c JobCaller, name string, seq int64) (ran bool, err error) { return once.Once(c, name, seq) }

// Repeat is those of Every and Schedule.
func Repeat(c JobCaller, name string, ticks Timetable, o JobObserver) error {
	return once.Repeat(c, name, ticks, o)
}

// Forget is those of Forget.
func Forget(c JobCaller, name string) error { return once.Forget(c, name) }

// FindJob is those of reading one record.
func FindJob(w JobWaiter, name string) (j view.Job, found bool, err error) { return once.Find(w, name) }

// ListJobs is those of reading them all.
func ListJobs(w JobWaiter) ([]view.Job, error) { return once.List(w) }

// JobKeys returns the keys under which a registry has the jobs.
func JobKeys() []string { return once.Keys() }

// ImportedJobs returns the values that give those keys a view's jobs.
func ImportedJobs(v *view.View) [][]byte { return once.Imported(v) }

// JobsUntouched reports whether no run has written a key's value.
func JobsUntouched(value []byte) bool { return once.Untouched(value) }
