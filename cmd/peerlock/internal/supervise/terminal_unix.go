//go:build unix

package supervise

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
	fd      int  // -1 if there is none, which makes every request fail
	own     int  // the supervisor's group
	command int  // the command's group
	wanted  bool // the command should be in the foreground whenever the supervisor's job is
	lent    bool // the command was in the foreground when it ended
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

// foreground returns the foreground group, or 0 if fd is not the controlling terminal.
func foreground(fd int) int {
	group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	if err != nil {
		return 0
	}
	return group
}

// pass makes to the foreground group if from is, and reports whether it did.
func (t *terminal) pass(from, to int) bool {
	return foreground(t.fd) == from && unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, to) == nil
}

func (t *terminal) offer() bool { return t.wanted && t.pass(t.own, t.command) }

func (t *terminal) reclaim() { t.lent = t.pass(t.command, t.own) }

// commandStopped keeps job control working across the two groups. A command that
// stopped because it needs the terminal gets it, if the supervisor has it to give.
// Otherwise that stop, like one by Ctrl-Z, suspends the supervisor's whole job.
func (s *supervisor) commandStopped(sig syscall.Signal) {
	t := &s.terminal
	asks := sig == syscall.SIGTTIN || sig == syscall.SIGTTOU
	t.wanted = t.wanted || asks
	switch {
	case asks && (t.offer() || foreground(t.fd) == t.command):
		s.signalGroup(syscall.SIGCONT)
	case asks || t.pass(t.command, t.own):
		_ = syscall.Kill(0, syscall.SIGTSTP) // the supervisor gets this too, and calls suspend
	}
}

// suspend stops the command and the supervisor until the supervisor is continued.
// The keeper goes on, and so does the permit.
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

// dieOfInterrupt does not return if sig is Ctrl-C. The supervisor then dies of the
// signal itself, since a shell would otherwise go on with its loop or script.
func (s *supervisor) dieOfInterrupt(sig syscall.Signal) {
	if t := s.terminal; sig == syscall.SIGINT && foreground(t.fd) == t.own {
		target := os.Getpid()
		if t.lent {
			target = 0 // only the command's group got it, so tell the whole job
		}
		signal.Reset(sig)
		_ = syscall.Kill(target, sig)
		time.Sleep(time.Second) // another thread may be the one to take it
	}
}
