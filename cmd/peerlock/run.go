package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock"
)

const runHelp = `
Waits for the lock NAME, runs COMMAND with the fencing token in PEERLOCK_TOKEN,
and exits with its status. If the lock is lost, the command's process group is
killed at once. What is left of that group when the command ends is killed too.

Exit statuses of its own: 64 bad usage, 69 no cluster, 75 busy, 76 lock lost,
126 the command can't be run, 127 it was not found.

Examples:
  peerlock run migrate -- ./migrate up
  peerlock run --nonblock backup -- sh -c 'pg_dump app > "app-$PEERLOCK_TOKEN.sql"'
  peerlock run --shared --timeout 30s schema -- ./report
`

const (
	tokenVariable = "PEERLOCK_TOKEN"
	runOrder      = "give one name, then --, then the command"

	// sharedPatience stands in for a TryRLock, which the library does not have.
	sharedPatience = time.Second

	// quietWait is how long a wait may last before a terminal is told of it.
	quietWait = 200 * time.Millisecond
)

// A claim is a request for a lock. Its fields are exported because run sends it to
// another process.
type claim struct {
	Cluster          cluster
	Name             string
	Shared, Nonblock bool
	Timeout          time.Duration // 0 for none
}

func defineRun(f *flags) func() error {
	var c claim
	c.Cluster.defineClient(f)
	// PEERLOCK_ID is not read: it would be a member's, or an outer run's.
	f.StringVar(&c.Cluster.ID, "id", "", "the `ID` under which others see this holder, which must be unique (default HOST-PID-RANDOM)")
	f.BoolVar(&c.Shared, "shared", false, "share the lock with other --shared holders")
	f.BoolVar(&c.Nonblock, "nonblock", false, "exit with 75 if the lock is held; with --shared, if it is not granted in a second")
	f.durationVar(&c.Timeout, "timeout", 0, "give up after this `time`, with 75, or 69 without a majority; 0 means --nonblock")
	return func() error {
		names, argv := f.operands, f.afterDash
		if len(names) == 0 && len(argv) > 1 && argv[1] == "--" { // a name that looks like a flag
			names, argv = argv[:1], argv[2:]
		}
		if len(names) != 1 || len(argv) == 0 {
			return f.misuse(runOrder)
		}
		c.Name, c.Nonblock = names[0], c.Nonblock || f.given("timeout") && c.Timeout == 0
		if c.Cluster.ID == "" {
			host, err := os.Hostname()
			if err != nil {
				return usagef("no host name; set --id: %v", err)
			}
			c.Cluster.ID = fmt.Sprintf("%.100s-%d-%06x", host, os.Getpid(), rand.N(1<<24))
		}
		path, err := exec.LookPath(argv[0])
		if err != nil {
			return cannotRun(err)
		}
		return runLocked(c, path, argv)
	}
}

func cannotRun(err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return failf(exitNotFound, "%v", err)
	}
	return failf(exitCannotRun, "%v", err)
}

// commandEnv is this process's environment without the secrets, which give full
// control of the cluster, and without an outer run's token.
func commandEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{secretVariable, acceptSecretVariable, tokenVariable}, strings.ToUpper(name))
	})
}

// hold takes the lock and calls work, which must not return until the command and
// all that it started are dead. The context bounds only the wait.
func (c claim) hold(ctx context.Context, work func(*peerlock.Lock) error) error {
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.Timeout)
		defer cancel()
	}
	node, err := c.Cluster.join(ctx)
	if node != nil {
		defer node.Close()
	}
	if err != nil {
		return err
	}
	lock, err := c.acquire(ctx, node)
	switch {
	case errors.Is(err, peerlock.ErrLocked):
		return failf(exitBusy, "%q is busy", c.Name)
	case errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, peerlock.ErrNoQuorum):
		return failf(exitBusy, "%q was not granted in time: it is held, or a failover is waiting for a dead node's lease to end", c.Name)
	case err != nil:
		return err
	}
	err = work(lock)
	if lock.Unlock() != nil {
		return c.lost("this node was evicted, or cut off from a majority of members")
	}
	return err
}

func (c claim) lost(why string) error {
	return failf(exitLost, "lost the lock %q and killed the command: %s", c.Name, why)
}

func (c claim) acquire(ctx context.Context, node *peerlock.Node) (*peerlock.Lock, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if info, err := os.Stderr.Stat(); err == nil && info.Mode()&fs.ModeCharDevice != 0 && !c.Nonblock {
		defer time.AfterFunc(quietWait, func() { c.sayWhoHolds(ctx, node) }).Stop()
	}
	switch {
	case c.Shared && c.Nonblock:
		ctx, cancel := context.WithTimeout(ctx, sharedPatience)
		defer cancel()
		return node.RLock(ctx, c.Name)
	case c.Shared:
		return node.RLock(ctx, c.Name)
	case c.Nonblock:
		return node.TryLock(ctx, c.Name)
	}
	return node.Lock(ctx, c.Name)
}

func (c claim) sayWhoHolds(ctx context.Context, node *peerlock.Node) {
	asking, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	holders, _ := node.Holders(asking, c.Name) // a silent holder stays unnamed
	text := fmt.Sprintf("peerlock: waiting for %q", c.Name)
	if len(holders) > 0 {
		text += fmt.Sprintf(", held by %s for %v", cell(holders[0].ID), time.Since(holders[0].Since).Round(time.Second))
	}
	if len(holders) > 1 {
		text += fmt.Sprintf(" and by %d more", len(holders)-1)
	}
	if ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, text)
	}
}
