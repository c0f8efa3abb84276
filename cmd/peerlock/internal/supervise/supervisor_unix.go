//go:build unix

package supervise

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// withdrawTimeout bounds how long an interrupted supervisor waits for the guard to
// return. After that the keeper finishes alone.
const withdrawTimeout = 250 * time.Millisecond

// orphanTimeout stands in for the permit's KillTimeout when the keeper is dead.
const orphanTimeout = 5 * time.Second

// A child is a process that the supervisor started and reaps.
type child struct {
	pid    int
	ended  bool
	status syscall.WaitStatus
}

// A supervisor is the state of one call of Run. Only that goroutine uses it.
type supervisor struct {
	self     string // this executable
	terminal terminal

	signals   chan os.Signal // those to forward
	children  chan os.Signal // SIGCHLD
	continued chan os.Signal // SIGCONT

	command, keeper child
	family          family
	toKeeper        *os.File       // closing it tells the keeper to finish
	orders          *gob.Encoder   // writes to it
	stoppedBy       syscall.Signal // the latest signal forwarded that asks the command to stop
}

// Run runs cmd under guard, and returns when the command, its jobs and the keeper have
// ended. The guard's error goes to the keeper's caller of [Helper], and its exit
// status comes back here.
//
// Run takes over the process's signals and reaps all its children, so the caller
// should do nothing afterwards but exit. After Ctrl-C on a terminal, Run does not
// return: the process dies of SIGINT.
func Run(cmd Command, guard Guard) (Exit, error) {
	self, err := os.Executable()
	if err != nil {
		return Exit{}, err
	}
	s := &supervisor{
		self:    self,
		signals: make(chan os.Signal, 16), children: make(chan os.Signal, 1), continued: make(chan os.Signal, 1),
	}
	if err := adoptOrphans(); err != nil {
		return Exit{}, err
	}
	signal.Notify(s.children, syscall.SIGCHLD)
	signal.Notify(s.continued, syscall.SIGCONT)
	ignored := ignoredSignals()
	s.family = family{Supervisor: os.Getpid(), Strangers: children()}
	// The gate comes first, to inherit the signals as they were.
	gate, err := s.startGate(cmd, ignored)
	if err != nil {
		return Exit{}, err
	}
	defer gate.Close()
	signal.Ignore(syscall.SIGPIPE) // nobody has to read standard error
	for _, sig := range []syscall.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1,
		syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH, syscall.SIGTSTP,
	} {
		if !slices.Contains(ignored, sig) {
			signal.Notify(s.signals, sig)
		}
	}
	s.terminal = openTerminal(s.command.pid)

	permits, err := s.startKeeper(guard)
	if err != nil {
		return Exit{}, err
	}
	permit, exit, err := s.awaitPermit(permits, cmd.OnNoSuspend)
	if permit == nil {
		return exit, err
	}
	s.terminal.offer()
	_, _ = gate.Write(permit) // if the gate is dead, supervise finds out why
	gate.Close()
	return s.supervise(cmd)
}

// ignoredSignals returns those that this process was started to ignore, as under nohup.
func ignoredSignals() (ignored []syscall.Signal) {
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT} { // which Go leaves so
		if signal.Ignored(sig) {
			ignored = append(ignored, sig)
		}
	}
	for _, sig := range []syscall.Signal{
		syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM,
	} {
		if restoreIgnored(sig) {
			ignored = append(ignored, sig)
		}
	}
	return ignored
}

// start runs this executable as a helper, with the numbers of pipes as its first arguments,
// and closes those here. They keep their numbers, because fixed ones could be the user's.
// It avoids os/exec, since reap must be the only caller of wait.
func (s *supervisor) start(
	helper string, pipes []*os.File, args, env []string, attr syscall.SysProcAttr,
) (child, error) {
	argv := []string{os.Args[0], helper}
	for _, pipe := range pipes {
		defer pipe.Close()
		if _, err := unix.FcntlInt(pipe.Fd(), unix.F_SETFD, 0); err != nil {
			return child{}, err
		}
		argv = append(argv, fmt.Sprint(pipe.Fd()))
	}
	process := &syscall.ProcAttr{Env: env, Files: []uintptr{0, 1, 2}, Sys: &attr}
	pid, err := syscall.ForkExec(s.self, append(argv, args...), process)
	if err != nil {
		return child{}, fmt.Errorf("can't start %s: %w", s.self, err)
	}
	return child{pid: pid}, nil
}

// startGate returns the pipe on which the gate waits for the permit.
func (s *supervisor) startGate(cmd Command, ignored []syscall.Signal) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	var numbers string
	for _, sig := range ignored {
		numbers += strconv.Itoa(int(sig)) + " "
	}
	args := append([]string{numbers, cmd.Path}, cmd.Args...)
	s.command, err = s.start(gateArg, []*os.File{r}, args, cmd.Env, syscall.SysProcAttr{Setpgid: true})
	s.family.Group = s.command.pid
	return w, err
}

// startKeeper returns a channel that gets the encoded permit, or no bytes if the
// keeper ended without one.
func (s *supervisor) startKeeper(guard Guard) (<-chan []byte, error) {
	in, toKeeper, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	fromKeeper, out, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.toKeeper, s.orders = toKeeper, gob.NewEncoder(toKeeper)
	s.keeper, err = s.start(keeperArg, []*os.File{in, out}, nil, os.Environ(), syscall.SysProcAttr{Setsid: true})
	if err != nil {
		return nil, err
	}
	s.family.Strangers = append(s.family.Strangers, s.keeper.pid)
	permits := make(chan []byte, 1)
	go func() {
		defer fromKeeper.Close()
		permit, _ := io.ReadAll(fromKeeper)
		permits <- permit
	}()
	return permits, errors.Join(s.orders.Encode(s.family), s.orders.Encode(guard))
}

// awaitPermit returns the encoded permit, or else nil and the result of Run.
func (s *supervisor) awaitPermit(permits <-chan []byte, onNoSuspend func()) ([]byte, Exit, error) {
	for {
		select {
		case permit := <-permits:
			if len(permit) > 0 {
				return permit, Exit{}, nil
			}
			s.dismissKeeper(nil)
			if s.keeper.status.Signaled() {
				return nil, Exit{}, ErrKeeperDiedWaiting
			}
			return nil, Exit{Status: s.keeper.status.ExitStatus()}, nil
		case <-s.children:
			s.reap()
		case sig := <-s.signals:
			switch sig := sig.(syscall.Signal); sig {
			case syscall.SIGWINCH:
			case syscall.SIGTSTP: // the keeper would get the permit, and nothing would use it
				go onNoSuspend()
			default:
				s.dismissKeeper(time.After(withdrawTimeout))
				s.dieOfInterrupt(sig)
				return nil, Exit{Signal: sig}, nil
			}
		}
	}
}

// supervise forwards signals until the command's group or the keeper ends, and then ends
// the other.
func (s *supervisor) supervise(cmd Command) (Exit, error) {
	for s.reap(); !s.command.ended && !s.keeper.ended; {
		select {
		case <-s.children:
			s.reap()
		case <-s.continued:
			s.terminal.offer()
		case sig := <-s.signals:
			s.forward(sig.(syscall.Signal))
		}
	}
	exit := Exit{Killed: s.linger(cmd)}
	switch status := s.command.status; {
	case status.Signaled():
		exit.Signal = status.Signal()
	case status.ExitStatus() != 0:
		exit.Status = status.ExitStatus()
	case s.stoppedBy != 0: // the jobs were cut short
		exit.Signal = s.stoppedBy
	case exit.Killed != "":
		exit.Signal = syscall.SIGKILL
	}
	abandoned := s.keeper.ended
	if exit.Killed == "" {
		_ = s.orders.Encode(outcome{Succeeded: exit == Exit{}}) // the keeper may be dead
	}
	s.dismissKeeper(nil)
	if abandoned || s.keeper.status.Signaled() {
		s.family.kill(orphanTimeout, s.reap)
	}
	switch {
	case s.keeper.status.Signaled():
		return Exit{}, ErrKeeperDied
	case s.keeper.status.ExitStatus() != 0:
		return Exit{Status: s.keeper.status.ExitStatus()}, nil
	}
	s.dieOfInterrupt(exit.Signal)
	return exit, nil
}

// forward passes a signal on to the group.
func (s *supervisor) forward(sig syscall.Signal) {
	switch sig {
	case syscall.SIGTSTP:
		s.suspend()
		return
	case syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM:
		s.stoppedBy = sig
	}
	s.signalGroup(sig)
	if sig == syscall.SIGTERM || sig == syscall.SIGHUP {
		s.signalGroup(syscall.SIGCONT) // a stopped command handles no signal
	}
}

// signalGroup has no error to report: the group may be gone already, and the
// keeper waits for any member that may not be signalled.
func (s *supervisor) signalGroup(sig syscall.Signal) { _ = syscall.Kill(-s.command.pid, sig) }

// dismissKeeper tells the keeper to finish, and waits until it has, or until limit.
func (s *supervisor) dismissKeeper(limit <-chan time.Time) {
	s.toKeeper.Close()
	for s.reap(); !s.keeper.ended; s.reap() {
		select {
		case <-s.children:
		case <-limit:
			return
		}
	}
}

// reap takes note of every child that has ended or stopped.
func (s *supervisor) reap() {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WUNTRACED, nil); {
		case err != nil || pid == 0:
			return
		case pid == s.keeper.pid && !status.Exited() && !status.Signaled(): // stopped, it can't watch the permit
			s.signalGroup(syscall.SIGKILL)
			_ = syscall.Kill(pid, syscall.SIGKILL)
		case pid == s.keeper.pid:
			s.keeper.ended, s.keeper.status = true, status
		case pid == s.command.pid && !status.Exited() && !status.Signaled():
			s.commandStopped(status.StopSignal())
		case pid == s.command.pid:
			s.command.ended, s.command.status = true, status
		}
	}
}
