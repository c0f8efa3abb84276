package web

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/peerlock/peerlock"
)

// maxJobs bounds the jobs that are listed without a filter.
const maxJobs = 25

// leastTick tells the number of a tick, which is a time in nanoseconds, from one that a person has chosen.
const leastTick = 1e17

// A job is a record, with whether it is overdue if this node runs it.
type job peerlock.ScheduledJob

func (j job) title() string                       { return j.Name }
func (j job) mentions(has func(string) bool) bool { return has(j.Error) }
func (j job) troubled() bool                      { return j.Failures > 0 || j.Overdue > 0 }

// mergeJobs returns the cluster's records and this node's own jobs, with the troubled first. One of
// its own has no record before its first try, or if the records could not be read.
func mergeJobs(records []peerlock.Job, own []peerlock.ScheduledJob) []job {
	byName := make(map[string]job)
	for _, j := range own {
		byName[j.Name] = job(j)
	}
	for _, record := range records {
		byName[record.Name] = job{record, byName[record.Name].Overdue}
	}
	byOrder := func(a, b job) int { return strings.Compare(a.Name, b.Name) }
	return firstThose(slices.SortedFunc(maps.Values(byName), byOrder), job.troubled)
}

type jobRow struct {
	Name           name
	Succeeded, Seq string
	Trouble, Error string
}

func (p *page) addJobs(found *survey) {
	var failing, overdue []string
	for _, j := range found.jobs {
		if j.Failures > 0 {
			failing = append(failing, j.Name)
		} else if j.Overdue > 0 {
			overdue = append(overdue, j.Name)
		}
	}
	p.warn("Failing jobs", p.fewNames(failing, "job"))
	p.warn("Overdue jobs", p.fewNames(overdue, "job"))
	if p.JobsStale = found.jobsErr != nil; p.JobsStale {
		p.warnOfGap("The jobs' records can't be read", found.jobsErr)
	}
	p.Jobs = list(matching(found.jobs, filter(p.Filter)), p.limit(maxJobs), func(j job) jobRow {
		return p.jobRow(j, found.at)
	})
}

func (p *page) jobRow(j job, now time.Time) jobRow {
	r := jobRow{Name: p.name(j.Name), Succeeded: "none known", Error: p.text(j.Error)}
	if !j.Succeeded.IsZero() {
		r.Succeeded = brief(now.Sub(j.Succeeded)) + " ago"
	} else if j.Seq != 0 {
		r.Succeeded = "at an unknown time"
	}
	if j.Seq != 0 && j.Seq < leastTick {
		r.Seq = strconv.FormatInt(j.Seq, 10)
	}
	var troubles []string
	if j.Failures > 0 {
		troubles = append(troubles, count(j.Failures, "failure"))
	}
	if j.Overdue > 0 {
		troubles = append(troubles, "overdue for "+brief(j.Overdue))
	}
	r.Trouble = strings.Join(troubles, ", ")
	return r
}
