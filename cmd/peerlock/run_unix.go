//go:build unix

package main

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A process can't act while it is stopped or once it is killed, so run is three:
//
//   - The supervisor is the one that the user started. It passes on signals, the
//     terminal and the exit status.
//   - The keeper, in a session of its own, holds the lock. It kills the command's
//     group when the lock ends or the supervisor does, and unlocks only then.
//   - The gate leads a new process group, waits for the token, and becomes the
//     command. So the others know the group before anything runs in it.
//
// If the keeper is stopped or killed, the supervisor kills the group.

// leaveWait bounds how long an interrupted wait stays to see its request withdrawn.
// The keeper goes on with that by itself.
const leaveWait = 250 * time.Millisecond

// A child is a process that the supervisor started and reaps.
type child struct {
	pid    int
	ended  bool
	status syscall.WaitStatus
}

type supervisor struct {
	claim    claim
	self     string // this executable
	terminal terminal

	signals, children, continued chan os.Signal

	command, keeper child
	toKeeper        *os.File // closing it tells the keeper to finish
}

func runLocked(c claim, path string, argv []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	s := &supervisor{
		claim: c, self: self,
		signals: make(chan os.Signal, 16), children: make(chan os.Signal, 1), continued: make(chan os.Signal, 1),
	}
	if err := adoptOrphans(); err != nil {
		return err
	}
	signal.Notify(s.children, syscall.SIGCHLD)
	signal.Notify(s.continued, syscall.SIGCONT)
	// The gate comes first, to inherit the signals that were ignored, as under nohup.
	gate, err := s.startGate(path, argv)
	if err != nil {
		return err
	}
	defer gate.Close()
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH, syscall.SIGTSTP} {
		if !signal.Ignored(sig) {
			signal.Notify(s.signals, sig)
		}
	}
	s.terminal = openTerminal(s.command.pid)

	token, err := s.awaitToken()
	if err != nil {
		return err
	}
	s.terminal.offer()
	_, _ = gate.Write(token) // if the gate is dead, supervise finds out why
	gate.Close()
	return s.supervise()
}

func (s *supervisor) start(args, env []string, stdin, stdout *os.File, attr syscall.SysProcAttr) (child, error) {
	pid, err := syscall.ForkExec(s.self, append([]string{os.Args[0]}, args...), &syscall.ProcAttr{
		Env: env, Files: []uintptr{stdin.Fd(), stdout.Fd(), os.Stderr.Fd()}, Sys: &attr,
	})
	if err != nil {
		return child{}, fmt.Errorf("can't start %s: %w", s.self, err)
	}
	return child{pid: pid}, nil
}

// startGate returns where to write the token.
func (s *supervisor) startGate(path string, argv []string) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	// The pipe keeps its number, because a fixed one could be the user's.
	if _, err := unix.FcntlInt(r.Fd(), unix.F_SETFD, 0); err != nil {
		return nil, err
	}
	args := append([]string{gatePart, fmt.Sprint(r.Fd()), path}, argv...)
	s.command, err = s.start(args, commandEnv(), os.Stdin, os.Stdout, syscall.SysProcAttr{Setpgid: true})
	return w, err
}

// startKeeper returns a channel that gets the token, or nothing if the keeper
// failed.
func (s *supervisor) startKeeper() (<-chan []byte, error) {
	stdin, toKeeper, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	fromKeeper, stdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	s.toKeeper = toKeeper
	if s.keeper, err = s.start([]string{keeperPart, strconv.Itoa(s.command.pid)}, os.Environ(), stdin, stdout, syscall.SysProcAttr{Setsid: true}); err != nil {
		return nil, err
	}
	tokens := make(chan []byte, 1)
	go func() {
		defer fromKeeper.Close()
		token, _ := io.ReadAll(fromKeeper)
		tokens <- token
	}()
	return tokens, gob.NewEncoder(toKeeper).Encode(s.claim)
}

func (s *supervisor) awaitToken() ([]byte, error) {
	tokens, err := s.startKeeper()
	for err == nil {
		select {
		case token := <-tokens:
			if len(token) > 0 {
				return token, nil
			}
			if s.dismissKeeper(nil); s.keeper.status.Signaled() {
				return nil, errors.New("the process that waited for the lock was killed")
			}
			return nil, exitWith(s.keeper.status.ExitStatus())
		case <-s.children:
			s.reap()
		case sig := <-s.signals:
			switch sig := sig.(syscall.Signal); sig {
			case syscall.SIGWINCH:
			case syscall.SIGTSTP: // suspended, it would win the lock and sit on it
				fmt.Fprintln(os.Stderr, "peerlock: a wait for a lock can't be suspended; Ctrl-C ends it")
			default:
				s.dismissKeeper(time.After(leaveWait))
				return nil, s.diedOf(sig)
			}
		}
	}
	return nil, err
}

func (s *supervisor) supervise() error {
	for s.reap(); !s.command.ended && !s.keeper.ended; {
		select {
		case <-s.children:
			s.reap()
		case <-s.continued:
			s.terminal.offer()
		case sig := <-s.signals:
			if sig == syscall.SIGTSTP {
				s.suspend()
			} else if s.signalGroup(sig.(syscall.Signal)); sig == syscall.SIGTERM || sig == syscall.SIGHUP {
				s.signalGroup(syscall.SIGCONT) // or a stopped command would never hear
			}
		}
	}
	s.signalGroup(syscall.SIGKILL)
	s.terminal.reclaim()
	s.dismissKeeper(nil)
	switch {
	case s.keeper.status.Signaled():
		return s.claim.lost("the process that held the lock was stopped or killed")
	case s.keeper.status.ExitStatus() != 0:
		return exitWith(s.keeper.status.ExitStatus())
	case s.command.status.Signaled():
		return s.diedOf(s.command.status.Signal())
	}
	return exitWith(s.command.status.ExitStatus())
}

// signalGroup has no error to report: the group may be gone already, and the
// keeper does not unlock while any of it is out of reach.
func (s *supervisor) signalGroup(sig syscall.Signal) { _ = syscall.Kill(-s.command.pid, sig) }

// dismissKeeper waits until the keeper has left the cluster, or until limit.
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
		case pid == s.keeper.pid && !status.Exited() && !status.Signaled(): // its lease is running out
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
