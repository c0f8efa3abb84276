//go:build unix

package main

import (
	"context"
	"encoding/binary"
	"errors"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/test/testfleet"
	"github.com/peerlock/peerlock/registry"
)

// eachHome runs test under a peer list and under a registry. The node is the application's.
func eachHome(t *testing.T, test func(t *testing.T, u user, app *peerlock.Node)) {
	t.Run("peers", func(t *testing.T) {
		t.Parallel()
		u, _ := newCluster(t, 1)
		test(t, u, u.client("app"))
	})
	t.Run("registry", func(t *testing.T) {
		t.Parallel()
		dir := t.TempDir()
		app := testfleet.New(t).Join(registry.Dir(dir)).Node
		test(t, newUser(t).with("PEERLOCK_REGISTRY="+dir, "PEERLOCK_CONNECT_TIMEOUT=1m"), app)
	})
}

func runOnce(t *testing.T, node *peerlock.Node, name string, seq int64, result error) {
	t.Helper()
	_, err := node.Once(t.Context(), name, seq, func(context.Context, int64) error { return result })
	if !errors.Is(err, result) {
		t.Fatal(err)
	}
}

func TestJobsShowsRecordsAndForgetKnowsItsNames(t *testing.T) {
	t.Parallel()
	eachHome(t, func(t *testing.T, u user, app *peerlock.Node) {
		if out := u.ok("jobs", "--json"); strings.TrimSpace(out) != "[]" {
			t.Errorf("no jobs are shown as %q", out)
		}
		runOnce(t, app, "schema", 7, nil)
		runOnce(t, app, "odd\xff", 1, errors.New("\x1b[2J\nno"))
		wantRows(t, u.ok("jobs"), `schema 7 20\S+Z 0 ""`, `"odd\\xff" 0 - 1 "\\x1b\[2J\\nno"`)
		if jobs := ask[jobsReport](u, "jobs", `odd\xff`); len(jobs) != 1 || string(jobs[0].NameBase64) != "odd\xff" {
			t.Errorf("got %+v", jobs)
		}
		for _, command := range []string{"jobs", "forget"} {
			if out := u.start(command, "shcema").expect(exitFailed, `there is no job "shcema"`); out != "" {
				t.Errorf("%s prints %q", command, out)
			}
		}
		wantRows(t, u.ok("forget", `"odd\xff"`), `"odd\\xff"`)
		if jobs := ask[jobsReport](u, "jobs"); len(jobs) != 1 || jobs[0].Seq != 7 {
			t.Errorf("got %+v", jobs)
		}
	})
}

// summerZone returns the path of a zone whose clocks went forward by two hours a day ago.
func summerZone(t *testing.T) string {
	const shift = 7200
	file := append([]byte("TZif"), make([]byte, 16+12)...)
	// The counts of changes, of offsets and of the bytes of names, and then the time of the change.
	for _, n := range []int64{1, 2, 2, time.Now().Unix() - 24*3600} {
		file = binary.BigEndian.AppendUint32(file, uint32(n))
	}
	file = append(file, 1, 0, 0, 0, 0, 0, 0) // it is to the second offset; the first is UTC's
	file = append(binary.BigEndian.AppendUint32(file, shift), 1, 0, 'Z', 0)
	return writeFile(t, string(file))
}

func TestEveryFollowsSummerTimeAndTellsOfARunInTheFuture(t *testing.T) {
	t.Parallel()
	eachHome(t, func(t *testing.T, u user, app *peerlock.Node) {
		winter := time.Now().Truncate(2 * time.Hour)
		runOnce(t, app, "job", winter.UnixNano(), nil)
		if out := u.with("TZ="+summerZone(t)).ok("run", "--every=2h", "job", "echo", "ran"); out != "ran\n" {
			t.Errorf("the next period by the local clock prints %q", out)
		}
		u.with("TZ=UTC").ok("run", "--every=2h", "job", "true") // for which that run is ahead

		runOnce(t, app, "job", winter.AddDate(1, 0, 0).UnixNano(), nil)
		u.start("run", "--every=2h", "job", "true").expect(exitFailed, "in the future")
	})
}

func TestEachFiringOfCronHasAPeriodOfItsOwn(t *testing.T) {
	for _, name := range []string{
		"Europe/London", "Europe/Dublin", "Europe/Berlin", "America/New_York", "America/Santiago",
		"Australia/Lord_Howe", "Africa/Casablanca", "Antarctica/Troll", "Asia/Kolkata", "UTC",
	} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, period := range []time.Duration{12 * time.Hour, 24 * time.Hour, 7 * 24 * time.Hour} {
			for offset := time.Duration(0); offset < min(period, 24*time.Hour); offset += 30 * time.Minute {
				checkFirings(t, zone, offset, period)
			}
		}
	}
}

// checkFirings goes through a year of firings at one time on the wall clock.
func checkFirings(t *testing.T, zone *time.Location, offset, period time.Duration) {
	var last time.Time
	for wall := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC).Add(offset); wall.Year() == 2024; wall = wall.Add(period) {
		fired := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), 0, 0, zone)
		// A time that the clocks have skipped is fired for as they jump.
		if shown := fired.Format(time.DateTime); shown > wall.Format(time.DateTime) {
			fired, _ = fired.ZoneBounds()
		} else if shown < wall.Format(time.DateTime) {
			_, fired = fired.ZoneBounds()
		}
		tick := localTick(fired, period)
		if !tick.After(last) {
			t.Errorf("every %v: the firing at %v is skipped", period, fired)
		}
		last = tick
	}
}
