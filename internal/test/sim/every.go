package sim

import (
	"time"

	"github.com/peerlock/peerlock/internal/service/once"
)

// periodic is the name of the job that every node schedules.
const periodic = "periodic"

func (x *exploration) period() time.Duration { return x.TTL / 4 }

// every has each of a node's processes call Every, for as long as going holds. The record's
// check sees to it that no tick runs again once it has succeeded.
func (x *exploration) every(n *Node, going func() bool) {
	var (
		p    *process
		s    *once.Schedule
		j    *Job
		look func()
	)
	look = func() {
		if !going() || n.proc == nil && n.replica != nil {
			return
		}
		if n.proc != p {
			p, s, j = n.proc, &once.Schedule{Period: x.period()}, nil
		}
		if p != nil && !p.paused() && (j == nil || j.Over || j.Ended) {
			if unix := p.ClusterTime(); unix != 0 && s.Wait(p.Now(), unix) <= 0 {
				j = x.tick(n, s)
			}
		}
		x.After(x.upTo(x.period()/2), look)
	}
	x.After(x.upTo(x.period()), look)
}

// tick makes one try, as the library's driver does.
func (x *exploration) tick(n *Node, s *once.Schedule) *Job {
	p, takes, succeeds := n.proc, x.upTo(x.period()/8), !x.rough || x.chance(0.8)
	return n.job(periodic, func(j *Job) {
		unix, began := p.ClusterTime(), p.Now()
		if unix == 0 {
			x.After(0, j.Stop)
			return
		}
		done := func(last int64) {
			if !j.Ran {
				began = p.Now()
			} else if last != 0 {
				x.ticks++
			}
			s.Tried(began, unix, time.Duration(last))
			j.Stop()
		}
		j.once(int64(s.Tick(unix)), takes, succeeds, func(last int64) {
			next, ok := s.CountOn(p.Now(), time.Duration(last))
			if !ok || j.Verdict != once.Skipped {
				done(last)
				return
			}
			p.do(func() {
				if began = p.Now(); j.Held() {
					x.reach(TickCountedOn, true)
					j.once(int64(next), takes, succeeds, done)
				} else {
					x.After(0, j.Stop)
				}
			})
		})
	})
}

// checkTicks demands that a calm cluster goes on with the job, whatever its clocks say or
// have said, and that all its nodes together run it no more than once in a period.
func (x *exploration) checkTicks() {
	const ticks = 4
	start, goal := x.now, x.ticks+ticks
	for _, n := range x.lockers() {
		x.every(n, func() bool { return x.ticks < goal })
	}
	x.demand("a periodic job to go on", 20*x.TTL, func() bool {
		x.operate()
		return x.ticks >= goal
	})
	// The first may be left over from the workload, the second late in its period, and clocks drift.
	if took := x.now - start; x.err == nil && took < (ticks-3)*x.period()*9/10 {
		x.failf("a job with a period of %v ran %d times in %v", x.period(), ticks, took)
	}
}
