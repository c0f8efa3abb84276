package supervise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var resumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

// Helper reports false, because Windows needs no helper processes.
func Helper[G Guard]([]string) (isHelper bool, err error) { return false, nil }

// Run runs cmd under guard, and returns when all that it started has ended. If the
// guard fails, Run returns its error.
func Run(cmd Command, guard Guard) (Exit, error) {
	// Ctrl-C ends the wait. After that the console sends it to the command itself.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var (
		granted bool
		exit    Exit
		runErr  error
	)
	err := guard.Hold(ctx, func(p Permit) bool {
		granted = true
		exit, runErr = runInJob(p.Context, cmd, &exec.Cmd{
			Path: cmd.Path, Args: cmd.Args, Env: slices.Concat(cmd.Env, p.Env),
			Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
			// Suspended, so that it starts nothing before it is in the job.
			SysProcAttr: &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED, CmdLine: cmd.WindowsLine},
		})
		return exit == Exit{} && runErr == nil
	})
	if !granted && ctx.Err() != nil {
		return Exit{Signal: syscall.SIGINT}, nil
	}
	return exit, cmp.Or(err, runErr)
}

// runInJob runs cmd and all that it starts in a job object, which is ended when the grace
// period after cmd is over, ctx ends or this process dies.
func runInJob(ctx context.Context, c Command, cmd *exec.Cmd) (exit Exit, err error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return exit, err
	}
	if err := limitJob(job, windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE); err != nil {
		return exit, err
	}
	if err := cmd.Start(); err != nil {
		return exit, StartError{err}
	}
	left := false
	defer func() {
		if !left {
			killJob(job)
		}
	}()
	if err := enterJob(job, cmd.Process.Pid); err != nil {
		return exit, errors.Join(err, cmd.Process.Kill())
	}
	defer context.AfterFunc(ctx, func() { killJob(job) })()
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return exit, err
	}
	exit.Status = cmd.ProcessState.ExitCode()
	if c.LeaveJobs && ctx.Err() == nil {
		err = limitJob(job, 0)
		left = err == nil
		return exit, err
	}
	notice := time.AfterFunc(quietLinger, func() { c.OnLinger(describeJob(job)) })
	defer notice.Stop()
	// The job may go on counting the command itself for a moment.
	for end := time.Now().Add(max(c.Grace, lingerPoll)); jobSize(job) > 0; time.Sleep(lingerPoll) {
		if time.Now().After(end) {
			exit.Killed = describeJob(job)
			if exit.Status == 0 {
				exit.Signal = syscall.SIGKILL
			}
			break
		}
	}
	return exit, nil
}

func limitJob(job windows.Handle, flags uint32) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = flags
	_, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	return err
}

func enterJob(job windows.Handle, pid int) error {
	const access = windows.PROCESS_SET_QUOTA | windows.PROCESS_TERMINATE | windows.PROCESS_SUSPEND_RESUME
	process, err := windows.OpenProcess(access, false, uint32(pid))
	if err != nil {
		return err
	}
	defer windows.Close(process)
	if err := windows.AssignProcessToJobObject(job, process); err != nil {
		return err
	}
	if status, _, _ := resumeProcess.Call(uintptr(process)); status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

// jobSize returns how many processes are in the job, or 0 if it can't tell.
func jobSize(job windows.Handle) uint32 {
	var counts struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		_               [4]int64
		_, _, active, _ uint32
	}
	_ = windows.QueryInformationJobObject(job, windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(&counts)), uint32(unsafe.Sizeof(counts)), nil)
	return counts.active
}

func describeJob(job windows.Handle) string {
	return fmt.Sprint(jobSize(job), " more of its processes")
}

// killJob returns when no process is left in the job.
func killJob(job windows.Handle) {
	for windows.TerminateJobObject(job, 1) == nil && jobSize(job) > 0 {
		time.Sleep(time.Millisecond)
	}
}
