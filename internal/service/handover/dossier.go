package handover

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/control"
)

// These bound a dossier. What does not fit is not known, so names wait.
const (
	maxReports = 2048
	maxNames   = 4 * alg.MaxRequests
)

// A dossier is the reports on one session that a member has made or received.
type dossier struct {
	reports  []*report
	names    compact.Table[string, string] // of them all
	incoming map[alg.Session][]string      // the names of each sender's next report
	owed     map[alg.Session]bool          // the members whose answer is queued, and has not begun
	usedAt   peer.Time
}

// A report is a [control.Report] with its names.
type report struct {
	*control.Report
	names []string
	told  []alg.Session // the members that are known to have it
}

// note adds a name to the report that is coming from a member.
func (d *dossier) note(from alg.Session, name string) {
	known := d.names.Get(name)
	if len(d.incoming[from]) == maxNames || known == nil && d.names.Len() == maxNames {
		return
	}
	if known == nil {
		known = d.names.Add(name)
		*known = name
	}
	d.incoming[from] = append(d.incoming[from], *known)
}

// file completes that report. It refuses one that has lost names, or makes no sense.
func (d *dossier) file(from alg.Session, r *control.Report) {
	names := d.incoming[from]
	delete(d.incoming, from)
	if !wellFormed(r) || r.Names != len(names) {
		return
	}
	switch old := d.find(r.Author, r.Epoch); {
	case old == nil && len(d.reports) < maxReports:
		d.reports = append(d.reports, &report{r, names, []alg.Session{from}})
	case old != nil && old.Next == 0:
		*old = report{r, names, []alg.Session{from}}
	case old != nil && !slices.Contains(old.told, from):
		old.told = append(old.told, from)
	}
}

func wellFormed(r *control.Report) bool {
	if r == nil || r.Author == 0 || r.Epoch > r.Last || len(r.Seats) > view.MaxMembers {
		return false
	}
	return !slices.ContainsFunc(r.Seats, func(s alg.Seat) bool { return len(s.ID) > view.MaxID })
}

func (d *dossier) find(author alg.Session, epoch uint64) *report {
	i := slices.IndexFunc(d.reports, func(r *report) bool { return r.Author == author && r.Epoch == epoch })
	if i >= 0 {
		return d.reports[i]
	}
	return nil
}
