package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/peerlock/peerlock"
)

// runParts is empty, because a job object does here what takes more processes on
// Unix.
var runParts map[string]func(args []string) error

var resumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

func runLocked(c claim, path string, argv []string) error {
	// Ctrl-C ends the wait. After that the console sends it to the command itself.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	granted := false
	err := c.hold(ctx, func(lock *peerlock.Lock) error {
		granted = true
		return runInJob(lock.Context(), &exec.Cmd{
			Path: path, Args: argv, Env: append(commandEnv(), fmt.Sprintf("%s=%d", tokenVariable, lock.Token())),
			Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
			// Suspended, so that it starts nothing before it is in the job.
			SysProcAttr: &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED},
		})
	})
	if !granted && ctx.Err() != nil {
		return exitWith(exitSignal + int(syscall.SIGINT))
	}
	return err
}

// runInJob runs cmd and all that it starts in a job, which ends with cmd, with ctx
// or with this process.
func runInJob(ctx context.Context, cmd *exec.Cmd) error {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return cannotRun(err)
	}
	defer killJob(job)
	if err := enterJob(job, cmd.Process.Pid); err != nil {
		return errors.Join(err, cmd.Process.Kill())
	}
	defer context.AfterFunc(ctx, func() { killJob(job) })()
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return err
	}
	return exitWith(cmd.ProcessState.ExitCode())
}

func enterJob(job windows.Handle, pid int) error {
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE|windows.PROCESS_SUSPEND_RESUME, false, uint32(pid))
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

// killJob returns when no process is left in the job.
func killJob(job windows.Handle) {
	var counts struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		_               [4]int64
		_, _, active, _ uint32
	}
	for windows.TerminateJobObject(job, exitLost) == nil {
		err := windows.QueryInformationJobObject(job, windows.JobObjectBasicAccountingInformation, uintptr(unsafe.Pointer(&counts)), uint32(unsafe.Sizeof(counts)), nil)
		if err != nil || counts.active == 0 {
			return
		}
		time.Sleep(time.Millisecond)
	}
}
