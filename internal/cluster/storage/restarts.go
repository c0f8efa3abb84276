package storage

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/journal"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster/lease"
)

// restarts is what a member's processes pass on, so that a crash loop harms nobody else.
// Nothing waits for any of it to be stored.
type restarts struct {
	probation Probation
	crashes   int          // as last saved
	notes     []lease.Note // likewise
	notesDue  peer.Time
}

// SaveNotes stores notes that have changed, at most four times in a heartbeat. It must come
// after the saving of the view, so that a note is never on disk without its bar.
func (s *Storage) SaveNotes(now peer.Time, notes lease.Notes) {
	if r := &s.restarts; now >= r.notesDue && !slices.Equal(notes.Sessions, r.notes) {
		r.notes, r.notesDue = notes.Sessions, now+lease.Heartbeat(s.cfg.TTL)/4
		save(&s.journal, journal.LeasesKey, &notes)
	}
}

// CountCrashes is told in each step whether the process asks to join, and whether it has
// left. A crash counts from the asking, so that the count is stored even if the process
// crashes as soon as it is ready.
func (s *Storage) CountCrashes(now peer.Time, joining, left bool) {
	r := &s.restarts
	if joining && s.cfg.Store != 0 {
		r.probation.Join(now)
	}
	count := r.probation.Count(now)
	if left {
		count = 0
	}
	if count != r.crashes {
		r.crashes = count
		save(&s.journal, journal.CrashesKey, &crashCount{count})
	}
}

// Probation returns how much longer the member counts as flapping, or 0 if it does not.
func (s *Storage) Probation(now peer.Time) time.Duration { return s.restarts.probation.Left(now) }
