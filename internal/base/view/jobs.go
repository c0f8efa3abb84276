package view

import (
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
)

// Each run of a job codes two views several times, with all their jobs.
//go:generate go run ../codec/generate View

// Limits on a view's jobs. Members store and send each view whole, so it must stay small.
const (
	MaxJobs     = 1024
	MaxJobBytes = 64 << 10 // of all their names
)

// MaxJobError is the most bytes that are kept of a job's error.
const MaxJobError = 256

// A Job is the record of one name of Once, Every or Schedule. Package once has the rules. Its
// times are Unix times by the members' clocks. Registries store it too. Stores that an earlier
// release wrote have the first five fields, so those must keep their places and types.
type Job struct {
	Name string
	Seq  int64 // the highest number that has succeeded, if any has

	// Unproven is 0 once a run has succeeded, and any other number until then. In those stores it is a session.
	Unproven uint64

	// The last write: the token of its lock, and the version that it was given.
	Token   int64
	Version uint64

	Succeeded time.Duration // when Seq did, or 0 if that is not known
	Failures  int           // tries since then that failed or never ended
	Error     string        // of the last of those
	Try       Try           // zero after a success
}

// A Try is the latest attempt at a number, with what became of the earlier ones at that number.
type Try struct {
	Seq     int64
	Session alg.Session   // that is running it; 0 once it has ended
	At      time.Duration // when it began, and then when it ended

	Failures int
	Deaths   int // those of the failures that panicked or never ended
}

// HasSucceeded reports whether any number has.
func (j *Job) HasSucceeded() bool { return j.Unproven == 0 }

// Covers reports whether seq or a higher number has succeeded.
func (j *Job) Covers(seq int64) bool { return j.HasSucceeded() && j.Seq >= seq }

// Open reports whether a try has begun whose end is not on record.
func (j *Job) Open() bool { return j.Try.Session != 0 }

func (v *View) validJobs() bool { return ValidJobs(v.Jobs) && JobsFit(v.Jobs, 0, 0) }

// ValidJobs reports whether jobs are in the order of their names, with no error over the limit.
func ValidJobs(jobs []Job) bool {
	for i := range jobs {
		if len(jobs[i].Error) > MaxJobError || i > 0 && jobs[i-1].Name >= jobs[i].Name {
			return false
		}
	}
	return true
}

// JobsFit reports whether a view could hold jobs and that many more names, of that many bytes.
func JobsFit(jobs []Job, names, bytes int) bool {
	for i := range jobs {
		bytes += len(jobs[i].Name)
	}
	return len(jobs)+names <= MaxJobs && bytes <= MaxJobBytes
}
