// Package supervise runs a command only while a [Guard] permits it. It guarantees that:
//
//   - nothing of the command runs before the permit is given;
//   - when the command exits, its jobs have a grace period to follow. They are the rest of its
//     process group and, on Linux, all else that it started and that is still in its session.
//     [Command.LeaveJobs] lets them go instead;
//   - all that the command started is killed when that period or the permit ends, and when
//     the process that called [Run] dies. Except on Linux, that means only its group;
//   - the guard gets control back, to give up whatever the permit stood for, only
//     when the jobs have ended by themselves, or else when all that was killed is gone or has
//     had SIGKILL for the permit's KillTimeout;
//   - the command gets the caller's standard streams, and on Unix its other open
//     descriptors, its signals and its terminal, with job control.
//
// A process can't act while it is stopped or once it is killed, so on Unix there are
// three, all of this executable:
//
//   - The supervisor calls Run. It forwards signals and the terminal. It adopts the
//     command's orphans, and kills the command if the keeper is stopped or killed.
//   - The keeper is the watchdog. It runs the guard in a session of its own, out of
//     reach of the terminal's signals. It kills the command if the permit ends or the
//     supervisor dies.
//   - The gate leads a new process group, waits for the permit, and then executes the
//     command. So the other two know the group before anything runs in it.
//
// The guarantees do not cover a process that may not be signalled, an orphan outside the
// group once the supervisor is dead, or the supervisor and the keeper both being stopped.
// If both are killed at once, Linux kills the group and other systems kill nothing.
//
// On Windows there is one process, and a job object takes the place of the group and
// the keeper. Nothing kills the command while that process is suspended.
package supervise

import (
	"context"
	"errors"
	"syscall"
	"time"
)

const (
	quietLinger  = time.Second // how long the jobs may take before OnLinger is called
	hurriedGrace = time.Second // the most that is left of the grace period after a signal to stop
	lingerPoll   = 20 * time.Millisecond
)

// A Command is a program to run.
type Command struct {
	Path string
	Args []string // beginning with the program's name
	Env  []string // the whole environment, apart from the permit's additions

	// WindowsLine, if set, is the command line on Windows, in place of one made from Args.
	WindowsLine string

	// Grace is how long the command's jobs may run after it has exited.
	Grace time.Duration

	// LeaveJobs makes the jobs daemons once the command has exited: they are neither awaited nor killed.
	LeaveJobs bool

	// These tell the user what is going on. Each call has its own goroutine, so it may block.
	OnNoSuspend func()            // Ctrl-Z was refused, as it is during the wait for the permit
	OnLinger    func(rest string) // the processes named have outlived the command by a second
}

// A Guard decides when a command may run. It is sent to the keeper with package gob,
// so only its exported fields arrive.
type Guard interface {
	// Hold waits until the command may run, and calls run at most once. When run returns,
	// the command and its jobs are dead, and the result says whether they ended by themselves with
	// the status 0. If ctx ends during the wait, Hold must return without calling run.
	// The guard has the same descriptors as the command.
	Hold(ctx context.Context, run func(Permit) (succeeded bool)) error
}

// A Permit lets a command run.
type Permit struct {
	// Context ends when the command must be killed.
	Context context.Context
	// Env is added to the command's environment, which must not have these variables.
	Env []string
	// KillTimeout bounds the wait for a group to vanish after SIGKILL, since a zombie
	// that nobody reaps never does.
	KillTimeout time.Duration
}

// An Exit is how the caller of [Run] should end: as the command did, as the keeper
// did if it failed, or by the signal that interrupted the wait for the permit.
type Exit struct {
	Status int
	Signal syscall.Signal // if it is not 0, Status means nothing

	// Killed names what was killed when the grace period ended. If the command had
	// succeeded, Signal is then set.
	Killed string
}

var (
	// ErrKeeperDiedWaiting means that the keeper was killed, and the command never ran.
	ErrKeeperDiedWaiting = errors.New("the keeper was killed while it waited for the permit")
	// ErrKeeperDied means that the keeper was stopped or killed, and so was the command.
	ErrKeeperDied = errors.New("the keeper was stopped or killed")
	// ErrNotFromRun means that a helper was started by something other than [Run].
	ErrNotFromRun = errors.New("a helper process was started by hand")
)

// A StartError says why the system refused to execute the command.
type StartError struct{ Err error }

// Error returns the cause's text.
func (e StartError) Error() string { return e.Err.Error() }

// Unwrap returns the cause.
func (e StartError) Unwrap() error { return e.Err }
