// Peerlock runs a member of a peerlock cluster, runs commands under its locks,
// and inspects and changes it. See `peerlock help`.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/cmd/peerlock/internal/supervise"
)

// Exit statuses. Most follow sysexits.h, so that they seldom collide with those
// of a command under run.
const (
	exitFailed      = 1
	exitUsage       = 64
	exitUnreachable = 69
	exitBusy        = 75
	exitLost        = 76
	exitCannotRun   = 126
	exitNotFound    = 127
	exitSignal      = 128 // plus its number
)

// lastWordTime bounds the wait for a full pipe to take the final message.
const lastWordTime = 2 * time.Second

// A command is one of peerlock's subcommands.
type command struct {
	name          string
	operands      operands
	summary, help string
	// define declares the flags, and returns what to do once they are parsed.
	define func(*flags) func() error
}

// operands are the words that a command takes besides its flags.
type operands struct {
	synopsis    string
	least, most int
}

var commands = []command{
	{"serve", operands{}, "run a member", serveHelp, defineServe},
	// Run splits its operands off itself.
	{"run", operands{synopsis: "NAME -- COMMAND..."}, "run a command while holding a lock", runHelp, defineRun},
	{"status", operands{}, "show the cluster's settings, members and clients", statusHelp, defineStatus},
	{"locks", operands{"[NAME]", 0, 1}, "show who holds what, and who waits", locksHelp, defineLocks},
	{"leader", operands{"[ROLE]", 0, 1}, "show the leader, or that of a role", leaderHelp, defineLeader},
	{"members", operands{"add ID=HOST:PORT | remove ID", 0, 3}, "change the members", membersHelp, defineMembers},
	{"revoke", operands{"NAME TOKEN", 2, 2}, "end one hold of a lock", revokeHelp, defineRevoke},
	{"shards", operands{"[GROUP]", 0, 1}, "show owned and unowned shards, by group and node", shardsHelp, defineShards},
	{"jobs", operands{"[NAME]", 0, 1}, "show each job's last success and failures", jobsHelp, defineJobs},
	{"forget", operands{"NAME", 1, 1}, "erase the record of a job's runs", forgetHelp, defineForget},
	{"evict", operands{"ID", 1, 1}, "end a node's lease, which frees its locks", evictHelp, defineEvict},
	{"health", operands{}, "ask a member whether it is ready", healthHelp, defineHealth},
	{"version", operands{}, "show the version", versionHelp, defineVersion},
}

const mainHelp = `
Example:
  export PEERLOCK_PEERS=a=127.0.0.1:7400
  peerlock serve --id a --data-dir ./a &
  peerlock run backup -- sh -c 'echo "my token is $PEERLOCK_TOKEN"'

For a command's flags and more examples: peerlock COMMAND --help
`

func main() {
	err := dispatch(os.Args[1:])
	if err != nil && err.Error() != "" {
		// The status is the same whether or not anybody reads the message.
		signal.Ignore(syscall.SIGPIPE)
		time.AfterFunc(lastWordTime, func() { os.Exit(exitStatus(err)) })
		say(strings.TrimPrefix(err.Error(), "peerlock: "))
	}
	os.Exit(exitStatus(err))
}

func dispatch(args []string) error {
	if len(args) == 0 {
		printCommands(os.Stderr)
		return exitWith(exitUsage)
	}
	if isHelper, err := supervise.Helper[lockRequest](args); isHelper {
		return runError(err)
	}
	if args[0] == "--version" {
		args[0] = "version"
	}
	if slices.Contains([]string{"help", "-h", "-help", "--help"}, args[0]) {
		if len(args) == 1 {
			printCommands(os.Stdout)
			return nil
		}
		args = []string{args[1], "--help"}
	}
	var names []string
	for _, c := range commands {
		names = append(names, c.name)
		if !strings.EqualFold(c.name, args[0]) {
			continue
		}
		f := newFlags(c)
		action := c.define(f)
		switch err := f.parse(args[1:]); {
		case errors.Is(err, flag.ErrHelp):
			f.printHelp()
			return nil
		case err != nil:
			return err
		}
		if err := f.checkOperands(); err != nil {
			return err
		}
		return action()
	}
	word, _, _ := strings.Cut(args[0], "=") // what follows might be a secret
	return usagef("%q is not a command; begin with one of %s, and put flags after it", word, strings.Join(names, ", "))
}

func printCommands(w *os.File) {
	fmt.Fprint(w, "Distributed locks and a leader, with no outside server.\n\nCommands:\n")
	for _, c := range commands {
		fmt.Fprintf(w, "  %-8s %s\n", c.name, c.summary)
	}
	fmt.Fprint(w, mainHelp)
}

// An exitError ends the process with a status of its own.
type exitError struct {
	status int
	text   string // empty if there is nothing to say
}

func (e exitError) Error() string { return e.text }

func exitWith(status int) error { return exitError{status: status} }

func failf(status int, format string, args ...any) error {
	return exitError{status, fmt.Sprintf(format, args...)}
}

func usagef(format string, args ...any) error { return failf(exitUsage, format, args...) }

func exitStatus(err error) int {
	var exit exitError
	switch {
	case err == nil:
		return 0
	case errors.As(err, &exit):
		return exit.status
	case errors.Is(err, peerlock.ErrNoQuorum):
		return exitUnreachable
	case errors.Is(err, peerlock.ErrInvalidName):
		return exitUsage
	}
	return exitFailed
}
