package mutants

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

var mutate = flag.Bool("mutants", false, "break each rule in turn, and demand that a test fails")

// A trial is some tests of a package, which is named from the repository's root.
type trial struct{ pkg, run, skip string }

const simulator = "internal/test/sim"

// TestMutants always checks that the edits still apply.
func TestMutants(t *testing.T) {
	all, err := listMutants()
	if err != nil || len(all) == 0 {
		t.Fatalf("found %d mutants: %v", len(all), err)
	}
	b := &mutantBuild{dir: t.TempDir(), files: make(map[string]*mutantFile), binaries: make(map[string]string)}
	for _, m := range all {
		t.Run(m.rule, func(t *testing.T) {
			if err := b.add(m); err != nil {
				t.Fatal(err)
			}
			if *mutate {
				t.Parallel() // which also waits until all that -run selects have been added
				b.demandCaught(t, m)
			}
		})
	}
}

// demandCaught tries the test that the mutant names, and then the others, the cheap ones first.
func (b *mutantBuild) demandCaught(t *testing.T, m mutant) {
	trials := []trial{m.caughtBy, {pkg: m.pkg}, {pkg: simulator, skip: "Seed"}, {pkg: simulator, run: "^TestSeeds$"}}
	for _, try := range trials {
		test, err := b.catcher(t.Context(), m.rule, try)
		if err != nil {
			t.Fatal(err)
		}
		if test == "" {
			continue
		}
		if try != m.caughtBy {
			t.Logf("its own test misses it; in %s, write\ncaught by: %s %s", m.pkg, try.pkg, test)
		}
		return
	}
	t.Error("no test caught it")
}

var firstFailure = regexp.MustCompile(`(?m)^--- FAIL: (\w+)`)

// catcher returns a test that fails with the mutant and passes without it, or "".
func (b *mutantBuild) catcher(ctx context.Context, rule string, try trial) (test string, err error) {
	binary, err := b.binary(try.pkg)
	if err != nil {
		return "", err
	}
	run := func(rule string, args ...string) ([]byte, error) {
		cmd := exec.CommandContext(ctx, binary, append(args, "-test.failfast", "-test.timeout=10m")...)
		cmd.Dir = filepath.Join(root, try.pkg)
		// Two threads that share a small heap spend much of their time on collecting it.
		cmd.Env = append(os.Environ(), "PEERLOCK_MUTANT="+rule, "GOMAXPROCS=1")
		return cmd.CombinedOutput()
	}
	out, err := run(rule, "-test.run="+try.run, "-test.skip="+try.skip)
	if err == nil {
		return "", nil
	}
	failed := firstFailure.FindSubmatch(out)
	if failed == nil {
		return "", fmt.Errorf("the tests ended with no failure of their own: %w\n%.2000s", err, out)
	}
	test = string(failed[1])
	if out, err := run("", "-test.run=^"+test+"$"); err != nil {
		return "", fmt.Errorf("%s fails without the mutant too: %w\n%s", test, err, out)
	}
	return test, nil
}
