package handover

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/service/control"
)

// Only members' reports are heeded, so the nonsense of clients never gets this far. A member
// is believed, but can't make a coordinator panic, loop, or forget what it knows itself.
func TestNonsenseReportsDoNoHarm(t *testing.T) {
	sessions := []alg.Session{0, memberA, memberB, memberC, silent, rival, math.MaxUint64}
	numbers := []uint64{0, 1, 2, 3, 4, 5, math.MaxUint64}
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 0))
		a := settledCoordinator(t)
		a.request(silent, alg.Ask, "held")
		a.install(viewOf(2, 2, memberA, memberB, memberC))
		a.pass(time.Second)
		for range 100 {
			report := control.Report{
				Author: pick(r, sessions), Epoch: pick(r, numbers), Last: pick(r, numbers), Next: pick(r, numbers),
				Names: pick(r, []int{0, 0, 0, 1, -1}), Granted: r.IntN(2) == 0, Carried: r.IntN(2) == 0,
			}
			for range pick(r, []int{0, 1, 3, 5, 64, 65}) {
				report.Seats = append(
					report.Seats,
					alg.Seat{ID: pick(r, []string{"", "1", "2", "3", "4"}), Session: pick(r, sessions)},
				)
			}
			m := about(
				control.AskReport+control.Kind(r.IntN(5)),
				pick(r, append(sessions, silent, silent, silent)),
				pick(r, []string{"", "other"}),
			)
			m.Report = pick(r, []*control.Report{nil, &report, &report, &report})
			a.hearControl(pick(r, sessions), m)
			if a.grants("free"); a.grants("held") {
				t.Fatalf("seed %d: it grants a held name after %+v", seed, m)
			}
		}
		if a.hear(silent, alg.Message{Kind: alg.Declared}); !a.grants("held") {
			t.Fatalf("seed %d: the declaration does not end the handover", seed)
		}
	}
}

func TestARepeatedReportTakesNoRoom(t *testing.T) {
	a := settledCoordinator(t)
	for range 100 {
		a.tell(memberB, control.Report{Author: memberC, Epoch: 1, Last: 1, Next: never})
	}
	if reports := a.reports.dossiers[silent].reports; len(reports) != 1 || len(reports[0].told) != 1 {
		t.Errorf("it keeps %d reports, the first known to %v", len(reports), reports[0].told)
	}
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }
