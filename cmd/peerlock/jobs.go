package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/peerlock/peerlock"
)

const jobsHelp = `
Shows the record of the job NAME, or of every job of ` + "`run --every`" + `, Once, Every and
Schedule: the highest number that has succeeded and when, how many tries have failed
since, and the last error. Exits with 1 if NAME has no record.

Examples:
  peerlock jobs
  peerlock jobs --json | jq -r '.[] | select(.failures > 0) | .name'
`

const forgetHelp = `
Erases the record of the job NAME, so that any period or number runs again. It waits
for a run that is under way. Use it for a job that is gone for good, or whose last run
is in the future because the clocks were ahead. Exits with 1 if NAME has no record.

Example:
  peerlock forget invoices
`

func defineJobs(f *flags) func() error {
	a := newAdmin(f, "")
	return func() error {
		return a.ask(func(ctx context.Context, node *peerlock.Node) (report, error) {
			var (
				jobs = make([]peerlock.Job, 1)
				err  error
			)
			if len(f.operands) == 0 {
				jobs, err = node.Jobs(ctx)
			} else {
				jobs[0], err = findJob(ctx, node, f.operands[0])
			}
			if err != nil {
				return nil, err
			}
			return newJobsReport(jobs), nil
		})
	}
}

func defineForget(f *flags) func() error {
	a := newAdmin(f, changeCaveat)
	return func() error {
		return a.ask(func(ctx context.Context, node *peerlock.Node) (report, error) {
			job, err := findJob(ctx, node, f.operands[0])
			if err == nil {
				err = node.Forget(ctx, job.Name)
			}
			if err != nil {
				return nil, err
			}
			return forgetReport{job.Name}, nil
		})
	}
}

// findJob returns the first of a word's spellings that has a record.
func findJob(ctx context.Context, node *peerlock.Node, word string) (peerlock.Job, error) {
	var invalid error
	for _, name := range spellings(word) {
		switch job, found, err := node.Job(ctx, name); {
		case errors.Is(err, peerlock.ErrInvalidName): // a literal may be too long for a name
			invalid = err
		case found || err != nil:
			return job, err
		default:
			invalid = nil
		}
	}
	return peerlock.Job{}, cmp.Or(invalid, failf(exitFailed, "there is no job %q; `peerlock jobs` lists them", word))
}

type jobsReport []jobReport

type jobReport struct {
	Name       string    `json:"name"`
	NameBase64 []byte    `json:"name_base64,omitempty"` // if JSON can't carry the name
	Seq        int64     `json:"seq,string"`
	Succeeded  time.Time `json:"succeeded,omitzero"`
	Failures   int       `json:"failures"`
	Error      string    `json:"error,omitempty"`
}

func newJobsReport(jobs []peerlock.Job) jobsReport {
	r := make(jobsReport, len(jobs))
	for i, j := range jobs {
		r[i] = jobReport{Name: j.Name, Seq: j.Seq, Failures: j.Failures, Error: j.Error}
		r[i].Succeeded = j.Succeeded.UTC().Truncate(time.Second)
		r[i].NameBase64 = bytesUnlessUTF8(j.Name)
	}
	return r
}

// table puts the error last, where a long one can't upset the columns.
func (r jobsReport) table() table {
	t := table{{"NAME", "SEQ", "SUCCEEDED", "FAILURES", "ERROR"}}
	for _, j := range r {
		succeeded := "-"
		if !j.Succeeded.IsZero() {
			succeeded = j.Succeeded.Format(time.RFC3339)
		}
		t = append(t, []string{j.Name, fmt.Sprint(j.Seq), succeeded, strconv.Itoa(j.Failures), j.Error})
	}
	return t
}

type forgetReport struct {
	Forgotten string `json:"forgotten"`
}

func (r forgetReport) table() table { return table{{"FORGOTTEN"}, {r.Forgotten}} }
