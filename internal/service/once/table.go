package once

import (
	"cmp"
	"slices"

	"github.com/peerlock/peerlock/internal/base/view"
)

// pageBytes bounds a reply to a Page, so that it can't hold up a heartbeat.
const pageBytes = 16 << 10

// A table is records that are stored together: those of a view, or of one key of a registry.
type table struct {
	jobs       []view.Job // by name
	version    uint64     // of the table, and so of the records that were last written to it
	erased     uint64     // the last version that erased a name
	inRegistry bool       // it is one of a registry's, and not a view's
}

// find returns a name's record, and where that is or would be. An absent name takes its version
// from the last erasure, so that a late copy of a first write can't bring a forgotten name back.
func (t *table) find(name string) (j view.Job, at int, found bool) {
	at, found = slices.BinarySearchFunc(t.jobs, name, func(j view.Job, name string) int {
		return cmp.Compare(j.Name, name)
	})
	if !found {
		return view.Job{Name: name, Unproven: 1, Version: t.erased}, at, false
	}
	return t.jobs[at], at, true
}

// judge says what becomes of a request in this table.
func (t *table) judge(r *Request) Verdict {
	j, _, found := t.find(r.Job.Name)
	written := r.Job
	written.Version = j.Version
	switch {
	case !r.changes(), r.Kind == Erase && !found, r.Kind == Write && found && j == written:
		return Done
	case revisionOf(j) != r.Seen:
		return Conflict
	case !found && !t.hasRoomFor(j.Name):
		return Full
	}
	return pending
}

func (t *table) hasRoomFor(name string) bool {
	if t.inRegistry {
		return len(t.jobs) < maxPerKey
	}
	return view.JobsFit(t.jobs, 1, len(name))
}

// next returns the table with that version, in which the requests that can be carried out have been.
func (t table) next(version uint64, requests []inquiry) table {
	t.jobs, t.version = slices.Clone(t.jobs), version
	for i := range requests {
		r := &requests[i].Request
		if t.judge(r) != pending {
			continue
		}
		_, at, found := t.find(r.Job.Name)
		if r.Kind == Erase {
			t.jobs, t.erased = slices.Delete(t.jobs, at, at+1), version
			continue
		}
		if !found {
			t.jobs = slices.Insert(t.jobs, at, view.Job{})
		}
		t.jobs[at] = r.Job
		t.jobs[at].Version = version
	}
	return t
}

// answer returns the reply to a request. The view tells which sessions are over.
func (t *table) answer(r *Request, v *view.View) Reply {
	dead := func(j view.Job) bool { return j.Open() && !v.Has(j.Try.Session) }
	reply := Reply{ID: r.ID, Verdict: t.judge(r), Parts: keyCount}
	if !t.inRegistry {
		reply.View, reply.Parts = v.Number, 1
	}
	j, at, found := t.find(r.Job.Name)
	if r.Kind != Page {
		reply.Job, reply.Found, reply.Dead = j, found, dead(j)
		return reply
	}
	if found {
		at++
	}
	for bytes := 0; at < len(t.jobs) && bytes < pageBytes; at++ {
		j := t.jobs[at]
		if dead(j) {
			j = lapsed(j)
		}
		reply.Jobs, bytes = append(reply.Jobs, j), bytes+size(j)
	}
	reply.More = at < len(t.jobs)
	return reply
}

// size is about the bytes of a record's encoding.
func size(j view.Job) int { return 64 + len(j.Name) + len(j.Error) }
