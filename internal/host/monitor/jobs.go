package monitor

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

const (
	// firstLook is how long a job has to read its record, before which nobody knows when it is due.
	firstLook = time.Minute

	// jobsPeriod is the time between looks for overdue jobs, of which there may be thousands.
	jobsPeriod = time.Second

	// maxJobLines is how many lines all of a node's jobs get in a [reminderPeriod]. When the database
	// is down they all fail, and the rest are only counted.
	maxJobLines = 20

	// maxReason is the most characters that are logged of a job's error.
	maxReason = 2000
)

// jobWatch is the node's calls of Every and Schedule.
type jobWatch struct {
	jobs     compact.List[*Job]
	lookedAt peer.Time
	trouble  reminder

	window reminder // began with the first of those lines
	lines  int      // that were due since then
}

// A Job is a monitor's record of one call of Every or Schedule. The monitor watches it by its own
// clock, so it can tell of one that is stuck anywhere, even inside its function.
type Job struct {
	monitor   *Monitor
	name      string
	record    view.Job
	overdueAt peer.Time
	place     compact.Element[*Job]

	failing, overdue, left, ahead reminder
}

// WatchJob starts the record of a call. [Job.Unwatch] must follow.
func (m *Monitor) WatchJob(j *Job, name string) {
	j.monitor, j.name, j.overdueAt, j.place.Value = m, name, m.node.Now()+firstLook, j
	j.record = view.Job{Name: name, Unproven: 1}
	m.jobs.jobs.Push(&j.place)
}

// Unwatch ends the record.
func (j *Job) Unwatch() { j.place.Remove() }

// Saw takes the job's record, and when the job will be overdue. It tells of tries that have failed
// elsewhere too, since a process that has died under one can't.
func (j *Job) Saw(record view.Job, overdueAt peer.Time) {
	if record.Failures > j.record.Failures {
		j.remind(&j.failing, slog.LevelWarn, "a job has failed", slog.String("reason", record.Error),
			slog.Int("failures", record.Failures))
	}
	j.record, j.overdueAt = record, overdueAt
}

// Failed tells of a try on this node.
func (j *Job) Failed(tick time.Duration, reason string) {
	j.remind(&j.failing, slog.LevelError, "a job has failed",
		slog.String("reason", fmt.Sprintf("%.*s", maxReason, reason)), timeAttr("tick", tick))
}

// Left tells of a tick that gets no more tries.
func (j *Job) Left(record view.Job) {
	j.remind(&j.left, slog.LevelError,
		"a job's tick has panicked or died too often, and is left; the next will be tried",
		timeAttr("tick", time.Duration(record.Try.Seq)), slog.Int("deaths", record.Try.Deaths),
		slog.String("reason", record.Error))
}

// Ahead tells of a last tick that is in the future.
func (j *Job) Ahead(tick time.Duration) {
	j.remind(&j.ahead, slog.LevelWarn, "a job's last tick is ahead of the members' clocks, so its ticks count on "+
		"from there; once the clocks are right, Forget its name", timeAttr("tick", tick))
}

func (j *Job) remind(r *reminder, level slog.Level, text string, attrs ...slog.Attr) {
	m, w, now := j.monitor, &j.monitor.jobs, j.monitor.node.Now()
	if !r.due(now) {
		return
	}
	r.tell(now)
	m.closeJobWindow()
	if w.lines == 0 {
		w.window.tell(now)
	}
	if w.lines++; w.lines <= maxJobLines {
		m.Log(level, text, append([]slog.Attr{slog.String("name", j.name)}, attrs...)...)
	}
}

// closeJobWindow tells of the lines that were left out, once their period is over.
func (m *Monitor) closeJobWindow() {
	w := &m.jobs
	if !w.window.due(m.node.Now()) {
		return
	}
	if w.lines > maxJobLines {
		m.Log(slog.LevelWarn, "more jobs are in trouble than are logged; Jobs and the metrics have them all",
			slog.Int("lines", w.lines-maxJobLines))
	}
	w.lines = 0
}

func timeAttr(key string, unix time.Duration) slog.Attr {
	return slog.Time(key, time.Unix(0, int64(unix)))
}

// Tried counts a call of a job's function.
func (m *Monitor) Tried(failed bool) {
	m.Stats.JobRuns++
	if failed {
		m.Stats.JobFailures++
	}
}

func (m *Monitor) watchJobs() {
	w, now := &m.jobs, m.node.Now()
	if now-w.lookedAt < jobsPeriod {
		return
	}
	w.lookedAt = now
	m.closeJobWindow()
	if trouble := m.service.TakeJobTrouble(); trouble != "" && w.trouble.due(now) {
		w.trouble.tell(now)
		m.Log(slog.LevelWarn, "jobs are waiting for the registry", slog.String("reason", trouble))
	}
	for j := range w.jobs.All() {
		if now > j.overdueAt && j.overdue.due(now) {
			j.tellOverdue()
		}
	}
}

func (j *Job) tellOverdue() {
	reason := "this node is waiting for its lock, which a long run may have, or for its record"
	switch problem := j.monitor.node.Diagnose().Text; {
	case problem != "":
		reason = problem
	case j.record.Open():
		reason = "a try has begun, and its end is not on record"
	case j.record.Failures > 0:
		reason = j.record.Error
	}
	attrs := []slog.Attr{slog.String("reason", reason)}
	if j.record.Succeeded != 0 {
		attrs = append(attrs, timeAttr("succeeded", j.record.Succeeded))
	}
	j.remind(&j.overdue, slog.LevelWarn, "a job is overdue", attrs...)
}

// A JobStatus is what a node knows of a job that it repeats.
type JobStatus struct {
	view.Job
	Overdue time.Duration
}

// Jobs returns the node's calls of Every and Schedule, in the order in which they came.
func (m *Monitor) Jobs() (jobs []JobStatus) {
	for j := range m.jobs.jobs.All() {
		jobs = append(jobs, JobStatus{j.record, max(m.node.Now()-j.overdueAt, 0)})
	}
	return jobs
}

// SortJobs puts jobs in the order of their names, with one for each. It needs no step.
func SortJobs(jobs []JobStatus) []JobStatus {
	slices.SortStableFunc(jobs, func(a, b JobStatus) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(jobs, func(a, b JobStatus) bool { return a.Name == b.Name })
}
