package sim

import (
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/once"
)

// A schedule is a job that nodes repeat. It is the [once.Observer] of all their calls.
type schedule struct {
	name  string
	ticks []once.Timetable // each call follows one, as during a deploy that changes it
	// work is the job's function. It is told of the tick's earlier tries.
	work func(tick int64, earlier []attempt) (time.Duration, outcome)

	tries map[int64][]attempt // by tick
	left  bool                // some node has said so of a tick
	job   view.Job            // as last seen by any node

	calmTicks int // tries since the faults ended
}

// An attempt is one call of a repeated job's function.
type attempt struct {
	at      time.Duration
	outcome outcome
}

func (s *schedule) Saw(j view.Job, _ peer.Time) { s.job = j }
func (s *schedule) Failed(time.Duration, error) {}
func (s *schedule) Left(view.Job)               { s.left = true }
func (s *schedule) Ahead(time.Duration)         {}

// repeat keeps each of a node's processes inside Every or Schedule, for as long as going holds. The
// record's check sees to it that no tick runs again once it has succeeded.
func (x jobLoad) repeat(n *Node, s *schedule, going func() bool) {
	var j *Job
	var look func()
	look = func() {
		if !going() || n.proc == nil && n.replica != nil {
			if j != nil {
				j.Stop()
			}
			return
		}
		if n.proc != nil && (j == nil || j.Over) {
			j = n.job(s.name, func(j *Job) error {
				j.work = func(tick int64) (time.Duration, outcome) { return x.tryTick(j, s, tick) }
				return once.Repeat(j, s.name, pick(x.World, s.ticks...), s)
			})
		}
		x.After(x.upTo(x.period()/2), look)
	}
	x.After(x.upTo(x.period()), look)
}

// tryTick checks the bound on deaths.
func (x jobLoad) tryTick(j *Job, s *schedule, tick int64) (time.Duration, outcome) {
	deaths := 0
	for _, a := range s.tries[tick] {
		if a.outcome >= panics {
			deaths++
		}
	}
	if deaths >= once.MaxDeaths && !x.historyLost {
		x.failf("%s tries the tick %d, which has had %d deaths", j.proc, tick, deaths)
	}
	unix := j.proc.ClusterTime()
	x.reach(TickCountedOn, unix != 0 && time.Duration(tick) > unix+x.period()/2)
	takes, o := s.work(tick, s.tries[tick])
	if s.tries == nil {
		s.tries = make(map[int64][]attempt)
	}
	if o >= panics {
		takes = 0 // or the world could end the try some other way first
	}
	s.tries[tick] = append(s.tries[tick], attempt{x.now, o})
	return takes, o
}

func (x jobLoad) period() time.Duration { return x.TTL / 4 }

// periodic returns the job that every node repeats during the workload. While faults last, some of
// its tries fail, and some of its ticks die at each try.
func (x jobLoad) periodic() *schedule {
	if x.jobWorld.periodic != nil {
		return x.jobWorld.periodic
	}
	period := once.Period{Length: x.period()}
	draw := func() once.Timetable {
		return pick[once.Timetable](x.World, period, once.Calendar(period.Next), once.Period{Length: 3 * period.Length})
	}
	s := &schedule{name: "periodic", ticks: []once.Timetable{draw(), draw()}}
	s.work = func(_ int64, earlier []attempt) (time.Duration, outcome) {
		o := succeeds
		switch {
		case !x.rough:
			s.calmTicks++
		case len(earlier) > 0 && earlier[0].outcome == panics:
			o = panics
		case x.chance(0.4):
			o = pick(x.World, fails, fails, panics, vanishes)
		}
		return x.upTo(x.period() / 8), o
	}
	x.jobWorld.periodic = s
	return s
}

// repeatUntil has all the nodes repeat a job, and demands that done comes to hold. After each death
// the cluster has as long to settle as after any fault, since a member may be put on probation.
func (x jobLoad) repeatUntil(what string, s *schedule, done func() bool) {
	over := false
	for _, n := range x.lockers() {
		x.repeat(n, s, func() bool { return !over })
	}
	x.demand(what, (once.MaxDeaths+1)*20*x.TTL, func() bool {
		x.operate()
		return done()
	})
	over = true
}

// checkTicks demands that a calm cluster goes on with the job, whatever its clocks say or
// have said, and that all its nodes together run it no more than once in a period.
func (x jobLoad) checkTicks() {
	const ticks = 4
	start, goal := x.now, x.periodic().calmTicks+ticks
	x.repeatUntil("a periodic job to go on", x.periodic(), func() bool { return x.periodic().calmTicks >= goal })
	// The first may be left over from the workload, the second late in its period, and clocks drift.
	if took := x.now - start; x.err == nil && took < (ticks-3)*x.period()*9/10 {
		x.failf("a job with a period of %v ran %d times in %v", x.period(), ticks, took)
	}
	if x.err == nil {
		pick(x.World, x.checkRetries, x.checkDeaths)()
	}
}

// oneTick is a timetable whose only tick is long past.
type oneTick struct{}

func (oneTick) Next(time.Duration) time.Duration { return once.Never - 1 }

func (oneTick) Current(view.Job, time.Duration, time.Duration) (time.Duration, bool) { return 1, true }

// checkRetries demands that a tick which fails gets done, with pauses that double across all nodes.
func (x jobLoad) checkRetries() {
	const failures, firstPause = 2, time.Second
	s := &schedule{name: "failing", ticks: []once.Timetable{oneTick{}}}
	s.work = func(_ int64, earlier []attempt) (time.Duration, outcome) {
		if len(earlier) < failures {
			return 0, fails
		}
		return 0, succeeds
	}
	x.repeatUntil("a tick that fails to get done", s, func() bool { return s.job.Name != "" && s.job.Covers(1) })
	for i, tries := 1, s.tries[1]; i < len(tries) && i <= failures; i++ {
		// Clocks drift, and nodes' readings of the cluster's time differ by the network's delay.
		if pause := tries[i].at - tries[i-1].at; pause < firstPause<<(i-1)*8/10 {
			x.failf("the pause after failure %d was %v", i, pause)
		}
	}
}

// checkDeaths demands that a tick which always dies is told of and left.
func (x jobLoad) checkDeaths() {
	if x.fleet != nil { // where nothing would replace a replica
		x.checkDeathsBy(panics, vanishes)
	} else {
		x.checkDeathsBy(panics, vanishes, kills)
	}
}

func (x jobLoad) checkDeathsBy(deaths ...outcome) {
	s := &schedule{name: "deadly", ticks: []once.Timetable{oneTick{}}}
	s.work = func(int64, []attempt) (time.Duration, outcome) { return 0, pick(x.World, deaths...) }
	x.repeatUntil("a tick that always dies to be left", s, func() bool { return s.left })
	x.settle()
}
