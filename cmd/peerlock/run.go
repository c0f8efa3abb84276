package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/peerlock/peerlock/cmd/peerlock/internal/supervise"
	"github.com/peerlock/peerlock/internal/service"
)

const runHelp = `
Waits for the lock NAME, runs COMMAND with the fencing token in PEERLOCK_TOKEN,
and exits with its status. The lock is kept until the command and its background
jobs have ended. If the lock is lost, the command is killed at once.

flock(1)'s flags and order of arguments work too:
  -n, -w TIME  like --nonblock and --timeout, but a busy lock gives a silent 1
  -s, -x       shared, exclusive
  -E STATUS    the status for a busy lock
  -o           free the lock when the command exits, and leave its jobs running
  -c STRING    run STRING with $SHELL, or on Windows with cmd.exe

Exit statuses of its own: 64 bad usage, 69 no cluster, 75 busy, 76 lock lost,
126 the command can't be run, 127 it was not found.

Examples:
  peerlock run migrate -- ./migrate up
  peerlock run -n backup -c 'pg_dump app > "app-$PEERLOCK_TOKEN.sql"'
  peerlock run --shared --timeout 30s schema -- ./report
  peerlock run --every 1h invoices -- ./send-invoices
  peerlock run --limit 3 encoders -- ./encode film.mov
`

const (
	defaultGrace = time.Minute
	maxLabel     = 255 // the longest name of a file
)

func defineRun(f *flags) func() error {
	var (
		r         lockRequest
		grace     time.Duration
		line      runLine
		leaveJobs bool
	)
	r.Cluster.defineClient(f)
	// PEERLOCK_ID is not read: it would be a member's, or an outer run's.
	f.StringVar(&r.Cluster.ID, "id", "",
		"the `ID` under which others see this holder, which one run at a time may use (default HOST-PID-RANDOM)")
	f.BoolVar(&r.Shared, "shared", false, "share the lock with other --shared holders")
	f.BoolVar(&r.Nonblock, "nonblock", false, "exit with 75 if the lock is busy")
	f.durationVar(&r.Timeout, "timeout", 0,
		"give up after this `time`, with 75, or 69 without a majority; 0 means --nonblock")
	f.IntVar(&r.BusyStatus, busyFlag, 0, "exit silently with this `status` if the lock is busy")
	f.IntVar(&r.Limit, "limit", 0, "let this `number` of commands run at once")
	f.durationVar(&r.Every, "every", 0, "run on only one host in each `period`; the others exit with 0")
	f.durationVar(&grace, "grace", defaultGrace,
		"the `time` after the command's exit at which its background jobs are killed")
	f.BoolVar(&leaveJobs, "close", false,
		"free the lock when the command exits, and leave its background jobs running")
	f.split = func(args []string) ([]string, error) { return line.split(f, args) }
	return func() error {
		if err := r.complete(f, line); err != nil {
			return err
		}
		path, err := exec.LookPath(line.argv[0])
		// A relative entry of PATH is the user's own choice. Windows adds one unasked.
		if err != nil && (!errors.Is(err, exec.ErrDot) || runtime.GOOS == "windows") {
			return cannotRun(err)
		}
		return r.run(supervise.Command{
			Path: path, Args: line.argv, WindowsLine: line.windowsLine, Env: commandEnv(),
			Grace: grace, LeaveJobs: leaveJobs,
		})
	}
}

// complete checks the flags together, and fills in what follows from them.
func (r *lockRequest) complete(f *flags, line runLine) error {
	switch {
	case r.BusyStatus < 0 || r.BusyStatus > 255:
		return f.misuse("give -E a status from 0 to 255")
	case f.given("limit") && (r.Limit < 1 || r.Limit > service.MaxParts):
		return f.misuse(fmt.Sprint("give --limit a number from 1 to ", service.MaxParts))
	case f.given("every") && r.Every < service.MinPeriod:
		return f.misuse(fmt.Sprintf("give --every a period of at least %v, such as 1h", service.MinPeriod))
	case r.Shared && (r.Limit > 0 || r.Every > 0) || r.Limit > 0 && r.Every > 0:
		return f.misuse("give only one of --shared, --limit and --every")
	}
	r.Name, r.Nonblock = line.name, r.Nonblock || f.given("timeout") && r.Timeout == 0
	// The arguments are left out, because they may be secret.
	label := filepath.Base(line.argv[0])
	r.Label = strings.ToValidUTF8(label[:min(len(label), maxLabel)], "")
	r.AsFlock, r.Quiet = line.asFlock, true
	switch {
	case f.given(busyFlag) || r.Every > 0:
	case line.asFlock:
		r.BusyStatus = exitFailed
	default:
		r.BusyStatus, r.Quiet = exitBusy, false
	}
	if r.Cluster.ID == "" {
		host, err := os.Hostname()
		if err != nil {
			return usagef("no host name; set --id: %v", err)
		}
		r.Cluster.ID = fmt.Sprintf("%.100s-%d-%06x", host, os.Getpid(), rand.N(1<<24))
	}
	return nil
}

// run runs a command under the lock, and returns the status with which to exit.
func (r lockRequest) run(cmd supervise.Command) error {
	cmd.OnNoSuspend = func() { say("a wait for a lock can't be suspended; Ctrl-C ends it") }
	cmd.OnLinger = func(rest string) {
		say(fmt.Sprintf("the command has ended; keeping %q and waiting up to %v for %s", r.Name, cmd.Grace, rest))
	}
	exit, err := supervise.Run(cmd, r)
	if exit.Signal != 0 {
		exit.Status = exitSignal + int(exit.Signal)
	}
	switch {
	case errors.Is(err, supervise.ErrKeeperDiedWaiting):
		return errors.New("the process that waited for the lock was killed")
	case errors.Is(err, supervise.ErrKeeperDied):
		return r.lost("the process that held the lock was stopped or killed")
	case err != nil:
		return runError(err)
	case exit.Killed != "":
		return failf(exit.Status, "killed what the command left running: %s; see --grace", exit.Killed)
	}
	return exitWith(exit.Status)
}

// runError gives an exit status to the errors of package supervise that have one.
func runError(err error) error {
	switch {
	case errors.Is(err, supervise.ErrNotFromRun):
		return usagef("this command is a part of `peerlock run`; use that")
	case errors.As(err, new(supervise.StartError)):
		return cannotRun(err)
	}
	return err
}

func cannotRun(err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return failf(exitNotFound, "%v", err)
	}
	return failf(exitCannotRun, "%v", err)
}
