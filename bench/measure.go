package main

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const syncsPerCommit = 2 // in bbolt

// A load is what the callers did in one job.
type load struct {
	duration time.Duration
	tallies  []Tally // by process
}

// drive spreads a job's goroutines and its count over the callers' processes.
func (c *cluster) drive(job Job) load {
	ps := c.callers[:min(job.Callers, len(c.callers))]
	job.Start = time.Now().Add(10 * time.Millisecond) // so that all begin together
	return load{job.Duration, callAll[Tally](c, ps, "Run", func(i int) Job {
		share := job
		share.Callers, share.Count = (job.Callers+i)/len(ps), (job.Count+i)/len(ps)
		return share
	})}
}

func (l load) total(field func(Tally) int64) float64 {
	return sum(l.tallies, func(t Tally) float64 { return float64(field(t)) })
}

func inTime(t Tally) int64 { return t.InTime }

func (l load) rate() float64 { return l.total(inTime) / l.duration.Seconds() }

// fairness is Jain's index: 1 if all had as many turns, and 1/n if one had all.
func (l load) fairness() float64 {
	squares := l.total(func(t Tally) int64 { return t.InTime * t.InTime })
	return math.Pow(l.total(inTime), 2) / float64(len(l.tallies)) / squares
}

func (l load) waits() row {
	var h Histogram
	for i := range l.tallies {
		h.merge(&l.tallies[i].Waits)
	}
	return row{
		{colP50, h.quantile(0.5) / 1e3}, {colP99, h.quantile(0.99) / 1e3}, {colLongest, float64(h.Longest) / 1e6},
	}
}

// A measurement is a load, with what it cost.
type measurement struct {
	load
	cpu float64
	counts
}

// counts are totals over all processes, or NaN for what a system doesn't count.
type counts struct{ mallocs, syncs, messages, frames float64 }

// warm opens connections and fills caches. It also stays inside a contended name
// long enough to meet any second holder, which a timed run can't afford to.
func (c *cluster) warm(job Job) {
	job.Duration = c.duration / 5
	if job.Name != "" && job.Callers > 1 {
		job.Hold = 200 * time.Microsecond
		job.Callers = min(job.Callers, 64) // all must have their turn before it ends
	}
	c.drive(job)
}

// measure warms up and then runs a job, for the usual duration unless it has one.
func (c *cluster) measure(job Job) measurement {
	c.warm(job)
	if job.Duration == 0 {
		job.Duration = c.duration
	}
	workers := c.workers()
	// Counters are read outside the CPU's interval, since reading them takes some.
	before := c.count()
	defer c.profiled(workers)()
	all := slices.Concat(workers, c.servers, c.children(c.servers))
	cpu := sum(all, cpuSeconds)
	m := measurement{load: c.drive(job)}
	m.cpu = sum(all, cpuSeconds) - cpu
	after := c.count()
	m.counts = counts{
		after.mallocs - before.mallocs, after.syncs - before.syncs,
		after.messages - before.messages, after.frames - before.frames,
	}
	return m
}

func (m measurement) row() row {
	pairs := m.total(func(t Tally) int64 { return t.Pairs })
	return slices.Concat(row{{colPairs, m.rate()}}, m.waits(), row{
		{colCPU, m.cpu * 1e6 / pairs}, {"allocs/pair", m.mallocs / pairs},
		{colSyncs, m.syncs / pairs}, {colMessages, m.messages / pairs}, {"frames/lock", m.frames / pairs},
	})
}

func (c *cluster) count() counts {
	us := c.usage(c.workers(), false)
	n := counts{sum(us, func(u Usage) float64 { return float64(u.Mallocs) }), math.NaN(), math.NaN(), math.NaN()}
	if hasMembers(c.system) { // a replica's counts leave out those of its member
		n.syncs = sum(us, func(u Usage) float64 { return syncsPerCommit * float64(u.Stats.Commits.Count) })
		n.messages = sum(us, func(u Usage) float64 { return float64(u.Stats.Messages) })
		n.frames = sum(us, func(u Usage) float64 { return float64(u.Stats.FramesSent) })
	} else if c.syncs != nil {
		n.syncs = c.syncs()
	}
	return n
}

func (c *cluster) usage(ps []*process, collect bool) []Usage {
	return callAll[Usage](c, ps, "Usage", func(int) bool { return collect })
}

// profiled starts CPU profiles of ps, if they were asked for.
func (c *cluster) profiled(ps []*process) (stop func()) {
	if c.profile == "" {
		return func() {}
	}
	callAll[None](c, ps, "Profile", func(i int) string {
		who := memberID(i)
		if i >= len(c.members) {
			who = fmt.Sprint("caller", i-len(c.members))
		}
		return filepath.Join(c.profile, strings.NewReplacer("/", "_", " ", "_").Replace(c.label)+"-"+who+".prof")
	})
	return func() { callAll[None](c, ps, "Profile", func(int) string { return "" }) }
}

// children finds PostgreSQL's process for each connection.
func (c *cluster) children(parents []*process) (found []*process) {
	procs, err := procfs.AllProcs()
	c.ok(err)
	for _, proc := range procs {
		stat, err := proc.Stat() // it may have exited
		if err == nil && slices.ContainsFunc(parents, func(p *process) bool { return p.pid == stat.PPID }) {
			found = append(found, &process{pid: proc.PID})
		}
	}
	return found
}

// cpuSeconds reads a process's CPU clock, as clock_getcpuclockid(3) names it:
// /proc counts only in hundredths of a second. It is 0 once the process is gone.
func cpuSeconds(p *process) float64 {
	var ts unix.Timespec
	_ = unix.ClockGettime(int32(^p.pid<<3|2), &ts)
	return time.Duration(ts.Nano()).Seconds()
}
