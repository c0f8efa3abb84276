package main

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

func TestMain(m *testing.M) {
	testproc.Role(workerRole, serveWorker)
	os.Exit(m.Run())
}

func testConfig(t *testing.T, flags string) config {
	t.Helper()
	cfg, err := parseFlags(strings.Fields("-duration 100ms -repeat 1 -scale 0.0002 " + flags))
	if err != nil {
		t.Fatal(err)
	}
	cfg.dir, cfg.chart = t.TempDir(), filepath.Join(t.TempDir(), "chart.svg")
	t.Cleanup(func() {
		if left, _ := os.ReadDir(cfg.dir); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	})
	return cfg
}

func report(t *testing.T, cfg config, want ...string) {
	t.Helper()
	var out strings.Builder
	if err := run(t.Context(), cfg, &out); err != nil {
		t.Fatal(err)
	}
	for _, text := range want {
		if !strings.Contains(out.String(), text) {
			t.Errorf("no %q in the report:\n%s", text, &out)
		}
	}
}

func TestEveryPart(t *testing.T) {
	t.Parallel()
	for _, p := range parts {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			system := "lin"
			switch p.name {
			case "clients":
				system = "lin/client"
			case "overload":
				system = "lin,lin/client"
			}
			report(t, testConfig(t, "-ttl 3s -systems "+system+" -parts "+p.name+" -doc "+manual(t)), "### "+p.title)
		})
	}
}

func TestEveryBackend(t *testing.T) {
	t.Parallel()
	cfg := testConfig(t, "-parts hot -profile "+t.TempDir())
	var rows []string
	for _, s := range peerlockSystems() {
		cfg.systems, rows = append(cfg.systems, s.name), append(rows, "| "+s.name+" |")
	}
	report(t, cfg, rows...)

	svg, err := os.ReadFile(cfg.chart)
	var drawn struct {
		Rects []struct{} `xml:"rect"`
	}
	if err := errors.Join(err, xml.Unmarshal(svg, &drawn)); err != nil || len(drawn.Rects) != 1+len(rows) {
		t.Errorf("chart has %d rectangles, want a background and %d bars: %v", len(drawn.Rects), len(rows), err)
	}
	if info, err := os.Stat(filepath.Join(cfg.profile, "hot-lin_tls-run1-m2.prof")); err != nil || info.Size() == 0 {
		t.Errorf("no profile: %v", err)
	}
}

func TestAgainstACommit(t *testing.T) {
	t.Parallel()
	if exec.Command("git", "rev-parse", "HEAD").Run() != nil {
		t.Skip("this is no git checkout")
	}
	report(t, testConfig(t, "-parts new -systems lin -against HEAD"), "| lin |", "| lin@HEAD |", "### Against HEAD")

	err := run(t.Context(), testConfig(t, "-parts new -systems lin -against no-such-commit"), io.Discard)
	if err == nil || !strings.Contains(err.Error(), "no-such-commit") {
		t.Errorf("an unknown commit: got %v", err)
	}
}

func TestMissingPeersAreSkipped(t *testing.T) {
	cfg := testConfig(t, "-parts floor,new -systems etcd,redsync,postgres")
	df, err := exec.LookPath("df")
	path := t.TempDir()
	if err := errors.Join(err, os.Symlink(df, filepath.Join(path, "df"))); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", path)
	report(t, cfg, installEtcd, installRedis, installPostgres, "| round trip |")
}

func TestInterruptEndsEveryProcess(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var members []*process
	_, err := runTrial(ctx, testConfig(t, ""), &trial{system: systems[0], part: &part{run: func(c *cluster, _ int) row {
		c.start(3)
		members = c.members
		interrupt()
		return c.measure(Job{Callers: 3}).row()
	}}})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want it cancelled", err)
	}
	for _, p := range members {
		if err := syscall.Kill(p.pid, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("process %d is still there: %v", p.pid, err)
		}
	}
}

func TestGuardCatchesWrongLocks(t *testing.T) {
	dir := t.TempDir()
	mine, err := openGuard(dir)
	theirs, err2 := openGuard(dir)
	if err := errors.Join(err, err2); err != nil {
		t.Fatal(err)
	}
	w := worker{guard: mine, newLocker: func() (locker, error) { return bare(func() error { return nil }), nil }}
	job := Job{Callers: 1, Count: 1, Name: "x"}
	if err := w.Run(job, new(Tally)); err != nil {
		t.Errorf("alone: %v", err)
	}
	theirs.inside.Add(1)
	if err := w.Run(job, new(Tally)); !errors.Is(err, errTwoHolders) {
		t.Errorf("beside another holder: got %v", err)
	}
	theirs.inside.Add(-1)
	theirs.token.Store(7)
	if _, err := mine.visit(7, 0); err == nil {
		t.Error("a token that didn't rise was accepted")
	}
}

func TestStatistics(t *testing.T) {
	l := load{2 * time.Second, []Tally{{InTime: 10}, {InTime: 10}, {InTime: 0}}}
	for i := range 1000 {
		l.tallies[i%3].Waits.add(time.Duration(i+1) * time.Microsecond)
	}
	waits := l.waits()
	runs := trial{runs: []row{{{colCPU, 9}, {colLost, 0}}, {{colCPU, 1}, {colLost, 3}}, {{colCPU, 2}, {colLost, 0}}}}
	for name, pair := range map[string][2]float64{
		"rate": {l.rate(), 10}, "fairness": {l.fairness(), 2.0 / 3},
		"p50": {waits[0].value, 500}, "p99": {waits[1].value, 990}, "longest": {waits[2].value, 1},
		"median": {runs.value(colCPU), 2}, "losses": {runs.value(colLost), 3},
	} {
		if got, want := pair[0], pair[1]; !(math.Abs(got/want-1) < 0.01) {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
}

func TestRatiosUseThePeersBest(t *testing.T) {
	var rs results
	for _, s := range systems {
		if rate, ok := map[string]float64{"lin": 900, "redsync": 100, "redsync/wait-all": 450}[s.name]; ok {
			figures := row{{colPairs, rate}, {colSyncs, math.NaN()}, {colMessages, math.NaN()}}
			rs = append(rs, &trial{part: &part{name: "new"}, system: s, runs: []row{figures}})
		}
	}
	const want = "[[lin One caller, new names: pairs/s, times redsync 2 ≥ 2.3 **missed**]]"
	if got := fmt.Sprint(speedTargets(config{}, rs)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
