//go:build unix

package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A terminal is the controlling terminal, if there is one. Only one process group
// at a time may read it, and the command's is not the supervisor's.
type terminal struct {
	fd      int // -1 if there is none, which makes every request fail
	own     int // the supervisor's group
	command int // the command's
	wanted  bool
	lent    bool // the command had it when it ended
}

func openTerminal(command int) terminal {
	signal.Ignore(syscall.SIGTTOU) // which taking the terminal back would raise
	t := terminal{command: command}
	t.own, _ = syscall.Getpgid(0)
	t.fd, _ = syscall.Open("/dev/tty", syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	// In a pipeline the terminal may be a pager's, so the command must ask for it.
	t.wanted = foreground(syscall.Stdin) != 0 && foreground(syscall.Stdout) != 0
	return t
}

// foreground returns the group that has the terminal, or 0 if fd is not it.
func foreground(fd int) int {
	group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	if err != nil {
		return 0
	}
	return group
}

// pass reports whether from had the terminal, and now to has.
func (t *terminal) pass(from, to int) bool {
	return foreground(t.fd) == from && unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, to) == nil
}

func (t *terminal) offer() bool { return t.wanted && t.pass(t.own, t.command) }

func (t *terminal) reclaim() { t.lent = t.pass(t.command, t.own) }

// commandStopped does for the supervisor's job what the terminal would have done,
// had the command been part of it.
func (s *supervisor) commandStopped(sig syscall.Signal) {
	t := &s.terminal
	asks := sig == syscall.SIGTTIN || sig == syscall.SIGTTOU
	t.wanted = t.wanted || asks
	switch {
	case asks && (t.offer() || foreground(t.fd) == t.command):
		s.signalGroup(syscall.SIGCONT)
	case asks || t.pass(t.command, t.own):
		_ = syscall.Kill(0, syscall.SIGTSTP) // comes back to suspend
	}
}

// suspend stops the command and the supervisor until that is continued. The keeper
// goes on, so the lock stays held.
func (s *supervisor) suspend() {
	// A session's first group has no shell above it to continue it.
	if session, _ := unix.Getsid(0); session != s.terminal.own {
		s.signalGroup(syscall.SIGTSTP)
		select {
		case <-s.continued:
		default:
		}
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		<-s.continued
	} else {
		time.Sleep(10 * time.Millisecond) // the command may stop again at once
	}
	s.terminal.offer()
	s.signalGroup(syscall.SIGCONT)
}

// diedOf returns the exit status for a signal. After Ctrl-C the supervisor dies of
// the signal itself, since a shell would otherwise go on with its loop or script.
func (s *supervisor) diedOf(sig syscall.Signal) error {
	if t := s.terminal; sig == syscall.SIGINT && foreground(t.fd) == t.own {
		target := os.Getpid()
		if t.lent {
			target = 0 // the rest of the job missed it
		}
		signal.Reset(sig)
		_ = syscall.Kill(target, sig)
		time.Sleep(time.Second) // another thread may be the one to take it
	}
	return exitWith(exitSignal + int(sig))
}
