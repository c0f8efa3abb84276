package handover

import (
	"slices"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/journal"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/control"
)

func TestWhichReportsClearAName(t *testing.T) {
	seats := seatsOf(memberA, memberB, memberC)
	full := func(author alg.Session, epoch, last uint64) control.Report {
		return control.Report{
			Author:  author,
			Epoch:   epoch,
			Last:    last,
			Next:    last + 1,
			Seats:   seats,
			Granted: true,
			Carried: true,
		}
	}
	with := func(r control.Report, change func(*control.Report)) control.Report {
		change(&r)
		return r
	}
	uninformed := func(r *control.Report) { r.Carried = false }
	b, c := full(memberB, 5, 8), full(memberC, 5, 8)
	for name, k := range map[string]struct {
		reports []control.Report
		clear   bool
	}{
		"none":                                {nil, false},
		"one of three":                        {[]control.Report{b}, false},
		"two of three":                        {[]control.Report{b, c}, true},
		"two, of which one had a declaration": {[]control.Report{b, with(c, uninformed)}, true},
		"two that had none":                   {[]control.Report{with(b, uninformed), with(c, uninformed)}, false},
		"those, and two from the epoch before": {
			[]control.Report{with(b, uninformed), with(c, uninformed), full(memberB, 2, 4), full(memberC, 2, 4)}, true,
		},
		"those, and one from the epoch before": {
			[]control.Report{with(b, uninformed), with(c, uninformed), full(memberB, 2, 4)}, false,
		},
		"all the way back to its joining": {
			[]control.Report{with(full(memberB, 1, 8), uninformed), with(full(memberC, 1, 8), uninformed)}, true,
		},
		"two, but an epoch may have come since": {[]control.Report{full(memberB, 5, 7), full(memberC, 5, 7)}, false},
		"two, of which one saw the last view":   {[]control.Report{b, full(memberC, 5, 7)}, true},
		"one, and one that skipped the epoch": {
			[]control.Report{b, with(full(memberC, 2, 4), func(r *control.Report) { r.Next = 9 })}, true,
		},
		"one, and one that was still granting": {
			[]control.Report{b, with(c, func(r *control.Report) { r.Next = 0 })}, false,
		},
		"one, and one that has forgotten": {
			[]control.Report{b, with(c, func(r *control.Report) { r.Granted = false })}, false,
		},
		"one, and one whose names were lost": {
			[]control.Report{b, with(c, func(r *control.Report) { r.Names = 1 })}, false,
		},
		"one, and one that a restart has undone": {
			[]control.Report{
				with(b, func(r *control.Report) { r.Seats = seatsOf(memberA, memberB, 73) }), full(memberC, 5, 6),
			}, false,
		},
		"a declaration to another in this epoch": {
			[]control.Report{{Author: memberB, Epoch: 9, Last: 9, Seats: seatsOf(memberB, memberC, 94), Carried: true}},
			true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := startCoordinator(t, 94, nil)
			d.install(viewOf(9, 9, memberB, memberC, 94))
			waiting := d.request(rival, alg.Ask, "early")
			d.pass(time.Second)
			for _, r := range k.reports {
				d.tell(memberB, r, "held")
			}
			holdup, _ := d.Awaited()
			if d.voted(waiting) != k.clear || d.grants("free") != k.clear || d.grants("held") ||
				holdup.Known != k.clear ||
				holdup.Session.ID != silent {
				t.Errorf("the holdup is %+v, and the rival got %v", holdup, d.sent[rival])
			}
			if d.disk[journal.HandoverKey] != nil {
				t.Error("the handover is stored as complete")
			}
			if own, _ := d.ownReport(9); own.Carried || !own.Granted {
				t.Errorf("it reports %+v", own)
			}
			waiting = d.request(rival, alg.Ask, "held")
			d.hear(silent, alg.Message{Kind: alg.Declared})
			if !d.voted(waiting) || d.disk[journal.HandoverKey] == nil {
				t.Error("the declaration does not end the handover")
			}
		})
	}
}

func TestARestartedCoordinatorRecallsItsVotesFromTheOthers(t *testing.T) {
	for _, handover := range []string{"complete", "unfinished"} {
		t.Run(handover, func(t *testing.T) {
			a := settledCoordinator(t)
			a.request(silent, alg.Ask, "first")
			a.request(silent, alg.Ask, "unlisted")
			if handover == "unfinished" {
				delete(a.disk, journal.HandoverKey)
			}
			a = startCoordinator(t, 51, a.disk)
			a.install(viewOf(5, 1, 51, memberB, memberC))
			a.pass(time.Second)
			before := control.Report{
				Author:  memberC,
				Epoch:   1,
				Last:    4,
				Seats:   seatsOf(memberA, memberB, memberC),
				Granted: true,
				Carried: true,
			}
			after := control.Report{
				Author:  memberB,
				Epoch:   1,
				Last:    5,
				Seats:   seatsOf(51, memberB, memberC),
				Granted: true,
				Carried: true,
			}
			a.tell(memberB, after, "first", "unlisted")
			a.tell(memberC, before)
			if own, _ := a.ownReport(1); a.grants("free") || own.Granted {
				t.Errorf("a report from before the restart counts: it reports %+v", own)
			}
			after.Author = memberC
			if a.tell(memberC, after); !a.grants("free") || a.grants("unlisted") {
				t.Errorf("the rival got %v", a.sent[rival])
			}
			if own, names := a.ownReport(1); !own.Granted || !slices.Contains(names, "unlisted") {
				t.Errorf("it reports %+v with %q", own, names)
			}
		})
	}
}

// No other coordinator may have heard of the earlier lock, so a wide record won't do.
func TestADeclaredLockIsReportedAfterARestart(t *testing.T) {
	a := settledCoordinator(t)
	a.request(silent, alg.Ask, "first")
	a.request(silent, alg.Held, "earlier")
	a = startCoordinator(t, 51, a.disk)
	a.install(viewOf(5, 1, 51, memberB, memberC))
	if own, names := a.ownReport(1); !own.Carried || !slices.Contains(names, "earlier") {
		t.Errorf("it reports %+v with %q", own, names)
	}
}

func TestEpochsInQuickSuccessionDoNotHideASilence(t *testing.T) {
	a := settledCoordinator(t)
	a.request(silent, alg.Ask, "held")
	for n := range uint64(2 * maxEnded) {
		a.install(viewOf(n+2, n+2, memberA, memberB, memberC))
		a.pass(view.Gap)
	}
	a.pass(2 * keep)
	a.pass(2 * keep)
	own, names := a.ownReport(1)
	if !own.Granted || !own.Carried || own.Next != 2 || !slices.Equal(names, []string{"held"}) {
		t.Errorf("it reports %+v with %q", own, names)
	}
	a.hear(silent, alg.Message{Kind: alg.Declared})
	if a.pass(2 * keep); len(a.reports.ended)+len(a.reports.dossiers) > 0 {
		t.Errorf("it still keeps %+v", a.reports)
	}
}

func TestAMemberReportsBeforeItLeavesAndThenGrantsNothing(t *testing.T) {
	a := settledCoordinator(t)
	a.request(silent, alg.Ask, "first")
	a.request(silent, alg.Ask, "held")
	answer := func(sessions ...alg.Session) {
		for _, s := range sessions {
			if a.Retire() {
				t.Fatalf("it does not wait for %d", s)
			}
			a.run()
			a.hearControl(s, control.Message{Kind: control.Present})
		}
	}
	answer(rival, memberB, memberC)
	a.pass(patience(a.view))
	answer(memberB, memberC)
	if own, names := a.ownReport(1); !a.Retire() || own.Next != never || len(names) != 2 {
		t.Errorf("it reports %+v with %q", own, names)
	}
	if a.install(viewOf(2, 1, memberA, memberB, memberC)); a.grants("free") {
		t.Error("it grants after its report")
	}
	a.install(viewOf(3, 3, memberA, memberB, memberC))
	if a.hear(silent, alg.Message{Kind: alg.Declared}); a.grants("free") {
		t.Error("it grants in a later epoch")
	}
}
