package once

import (
	"strings"
	"time"
	"unicode/utf8"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/view"
)

// neverEnded is the error of a try that is still open when its lock or its session is gone.
const neverEnded = "the try never ended: its process died, or was cut off"

// begun returns j with a new try at seq.
func begun(j view.Job, seq int64, by alg.Session, token int64, unix time.Duration) view.Job {
	if j.Try.Seq != seq {
		j.Try = view.Try{Seq: seq}
	}
	j.Token, j.Try.Session, j.Try.At = token, by, unix
	return j
}

// succeeded returns j after its open try has succeeded.
func succeeded(j view.Job, unix time.Duration) view.Job {
	return view.Job{Name: j.Name, Seq: j.Try.Seq, Token: j.Token, Succeeded: unix}
}

// failed returns j after its open try has failed.
func failed(j view.Job, why string, unix time.Duration) view.Job {
	j.Failures++
	j.Try.Failures++
	j.Error, j.Try.Session, j.Try.At = bounded(why, view.MaxJobError), 0, unix
	return j
}

// died is failed for a try that may have ended its process.
func died(j view.Job, why string, unix time.Duration) view.Job {
	j.Try.Deaths++
	return failed(j, why, unix)
}

// lapsed returns j as it is if its try, should one be open, will never end.
func lapsed(j view.Job) view.Job {
	if !j.Open() {
		return j
	}
	return died(j, neverEnded, j.Try.At)
}

// withdrawal returns the request that takes back an open try whose function was never called.
func withdrawal(j view.Job) Request {
	if !j.HasSucceeded() && j.Failures == 0 {
		return erase(j)
	}
	next := j
	next.Try.Session = 0
	return write(j, next)
}

// bounded returns text as valid UTF-8 of at most that many bytes.
func bounded(text string, most int) string {
	const ellipsis = "…"
	text = strings.ToValidUTF8(text[:min(len(text), 2*most)], string(utf8.RuneError))
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most-len(ellipsis)], "") + ellipsis
}
