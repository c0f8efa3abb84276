package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// firstWorkerEnv makes a worker of the benchmark of a commit that has no package testproc.
const firstWorkerEnv = "PEERLOCK_BENCH_WORKER=1"

// A commit is an earlier peerlock. Its own benchmark, which is sure to compile against it,
// supplies the workers. This program drives and measures them as it does its own.
type commit struct {
	name    string
	dir     string // temporary
	program string
}

// buildCommit builds the benchmark of a commit of the repository around the current directory.
func buildCommit(ctx context.Context, name, parent string) (*commit, error) {
	dir, err := os.MkdirTemp(parent, "peerlock-commit-")
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	c := &commit{name: name, dir: dir, program: filepath.Join(dir, "worker")}
	if err := c.build(ctx); err != nil {
		_ = os.RemoveAll(dir)
		return nil, err
	}
	return c, nil
}

func (c *commit) build(ctx context.Context) error {
	top, err := exec.CommandContext(ctx, "git", "rev-parse", "--show-toplevel").Output()
	if err != nil {
		return fmt.Errorf("run it in a git checkout of peerlock: %w", err)
	}
	archive := filepath.Join(c.dir, "source.tar")
	for _, step := range [][]string{
		{"git", "-C", strings.TrimSpace(string(top)), "archive", "-o", archive, "--end-of-options", c.name},
		{"tar", "-xf", archive, "-C", c.dir},
		{"go", "-C", filepath.Join(c.dir, "bench"), "build", "-buildvcs=false", "-o", c.program},
	} {
		cmd := exec.CommandContext(ctx, step[0], step[1:]...)
		cmd.Env = append(os.Environ(), "GOWORK=off")
		if text, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", step[0], err, bytes.TrimSpace(text))
		}
	}
	return nil
}

// has reports whether the commit's benchmark knows a trial's part and system. If it does not,
// its workers would ignore what is new in the job, and measure something else.
func (c *commit) has(t *trial) bool {
	// An unknown name fails before -h is reached.
	return exec.Command(c.program, "-parts", t.part.name, "-systems", t.system.name, "-h").Run() == nil
}

// beside returns the trials, with the commit's after each of peerlock's.
func (c *commit) beside(trials results) (both results) {
	for _, t := range trials {
		both = append(both, t)
		if !isPeerlock(t.system) {
			continue
		}
		if !c.has(t) {
			log.Printf("%-36v is not in the benchmark of %s", t, c.name)
			continue
		}
		twin := *t
		twin.system.name, twin.system.earlier = t.system.name+"@"+c.name, c
		both = append(both, &twin)
	}
	return both
}

// nameToWorkers is the system's name without that of its commit.
func (s system) nameToWorkers() string {
	name, _, _ := strings.Cut(s.name, "@")
	return name
}

// printComparison gives each of today's headlines as a ratio to the commit's, which is the next trial.
func printComparison(out io.Writer, name string, rs results) {
	var lines [][]string
	for i, then := range rs {
		if then.system.earlier == nil || len(then.runs) == 0 || len(rs[i-1].runs) == 0 {
			continue
		}
		now, column := rs[i-1], then.runs[0][0].name
		a, b := then.value(column), now.value(column)
		lines = append(lines, []string{now.String(), column, format(a), format(b), format(b / a)})
	}
	head := []string{"", "Figure", "Then", "Now", "Ratio"}
	printTable(out, "Against "+name, "Each part's first figure, at that commit and in this tree.", 2, head, lines)
}
