package upgrade

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/registry"
	"github.com/peerlock/peerlock/transport"
)

// Each directory in testdata/fixtures is what a release's registry and a member's disk held at a crash, which
// every later release must open. So never replace one: add a directory when what is stored changes.
var writeFixture = flag.String("write-fixture", "", "write today's formats to this new `directory`")

// homes are the two ways to keep a cluster of one in a directory.
var homes = map[string]func(dir string) []peerlock.Option{
	"registry": func(dir string) []peerlock.Option {
		return []peerlock.Option{peerlock.WithRegistry(registry.Dir(dir)), peerlock.WithListen("a:7400")}
	},
	"member": func(dir string) []peerlock.Option {
		return []peerlock.Option{
			peerlock.WithPeers("a=a:7400"), peerlock.WithDataDir(dir), peerlock.WithAlgorithm(peerlock.Centralized),
		}
	},
}

func startNode(t *testing.T, options ...peerlock.Option) *peerlock.Node {
	node, err := peerlock.New(append(options, peerlock.WithID("a"), peerlock.WithLogger(slog.New(slog.DiscardHandler)),
		peerlock.WithTransport(transport.NewNetwork().Host("a")))...)
	must(t, err)
	t.Cleanup(func() { node.Close() })
	return node
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func succeed(context.Context, int64) error { return nil }

// The fixture has the job "migrate", whose run 7 has succeeded, and "backfill", which has only failed.
// It is written in real time, so its tokens are far ahead of the fake clock that reads it.
func TestWriteFixture(t *testing.T) {
	if *writeFixture == "" {
		t.Skip("give -write-fixture a directory")
	}
	for name, home := range homes {
		dir := t.TempDir()
		node := startNode(t, append(home(dir), peerlock.WithAlgorithm(peerlock.Centralized))...)
		_, err := node.Once(t.Context(), "migrate", 7, succeed)
		must(t, err)
		failure := errors.New("no space")
		_, err = node.Once(t.Context(), "backfill", 0, func(context.Context, int64) error { return failure })
		if !errors.Is(err, failure) {
			t.Fatal(err)
		}
		lock, err := node.Lock(t.Context(), "held")
		must(t, err)
		fixture := filepath.Join(*writeFixture, name)
		must(t, os.CopyFS(fixture, os.DirFS(dir)))
		must(t, os.WriteFile(fixture+".token", fmt.Appendln(nil, lock.Token()), 0o600))
	}
}

func TestFixturesOpenWhole(t *testing.T) {
	fixtures, err := filepath.Glob("testdata/fixtures/*")
	if err != nil || len(fixtures) == 0 {
		t.Fatalf("found no fixtures: %v", err)
	}
	for _, fixture := range fixtures {
		for name := range homes {
			t.Run(filepath.Base(fixture)+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { openFixture(t, fixture, name) })
			})
		}
	}
}

func openFixture(t *testing.T, fixture, home string) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join(fixture, home))))
	text, err := os.ReadFile(filepath.Join(fixture, home+".token"))
	must(t, err)
	var held int64
	_, err = fmt.Sscan(string(text), &held)
	must(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	node := startNode(t, homes[home](dir)...)
	must(t, node.Do(ctx, "held", func(_ context.Context, token int64) error {
		if algorithm := node.Status().Algorithm; token <= held || algorithm != peerlock.Centralized {
			t.Errorf("the token %d follows %d, under %v", token, held, algorithm)
		}
		return nil
	}))

	jobs, err := node.Jobs(ctx)
	if err != nil || len(jobs) != 2 || jobs[0] != (peerlock.Job{Name: "backfill", Failures: 1, Error: "no space"}) ||
		jobs[1].Seq != 7 || jobs[1].Succeeded.IsZero() {
		t.Fatalf("the jobs are %+v (%v)", jobs, err)
	}
	for _, run := range []struct {
		name string
		seq  int64
		due  bool
	}{{"migrate", 7, false}, {"migrate", 8, true}, {"backfill", 0, true}} {
		if ran, err := node.Once(ctx, run.name, run.seq, succeed); ran != run.due || err != nil {
			t.Errorf("%+v: it ran: %v (%v)", run, ran, err)
		}
	}
}
