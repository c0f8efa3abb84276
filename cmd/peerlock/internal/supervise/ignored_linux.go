//go:build amd64 || arm64

package supervise

import (
	"os/signal"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A sigaction is the kernel's struct of that name. The zero value is the default action.
type sigaction [4]uint64

const maskSize = 8 // the bytes in the kernel's set of signals

// restoreIgnored gives sig back the action that this process was started with, and reports
// whether that is to ignore it. It must come before any use of sig with package signal.
//
// Go replaces that action with a handler of its own before main, and has no call that tells
// what it was. But the handler passes to it any signal that Go no longer wants. So a forked
// copy of this process sends itself sig, and survives only if sig was ignored.
func restoreIgnored(sig syscall.Signal) bool {
	var handler sigaction
	if setAction(sig, nil, &handler) != 0 {
		return false
	}
	signal.Ignore(sig)
	_ = setAction(sig, new(sigaction), nil) // as above, and sig is valid
	pid := forkAndRaise(sig, &handler)
	if pid == 0 {
		return false
	}
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(pid, &status, 0, nil); err != nil || status != 0 {
		return false
	}
	signal.Ignore(sig)
	return true
}

// forkAndRaise returns the ID of the copy, or 0 if there is none. The copy has only this
// thread, so it must not enter the runtime, even to grow its stack.
//
//go:nosplit
//go:norace
func forkAndRaise(sig syscall.Signal, handler *sigaction) int {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0, 0, 0, 0)
	if errno != 0 {
		return 0
	}
	if pid != 0 {
		return int(pid)
	}
	_, _, _ = syscall.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_DUMPABLE, 0, 0) // SIGQUIT would dump core
	_ = setAction(sig, handler, nil)
	var none uint64 // a blocked signal would pass for an ignored one
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK,
		unix.SIG_SETMASK, uintptr(unsafe.Pointer(&none)), 0, maskSize, 0, 0)
	pid, _, _ = syscall.RawSyscall(unix.SYS_GETPID, 0, 0, 0)
	_, _, errno = syscall.RawSyscall(unix.SYS_KILL, pid, uintptr(sig), 0)
	_, _, _ = syscall.RawSyscall(unix.SYS_EXIT_GROUP, uintptr(errno), 0, 0)
	return 0
}

//go:nosplit
//go:norace
func setAction(sig syscall.Signal, action, old *sigaction) syscall.Errno {
	_, _, errno := syscall.RawSyscall6(unix.SYS_RT_SIGACTION,
		uintptr(sig), uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(old)), maskSize, 0, 0)
	return errno
}
