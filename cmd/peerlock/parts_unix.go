//go:build unix

package main

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/peerlock/peerlock"
)

const (
	keeperPart = "run:keeper"
	gatePart   = "run:gate"
)

// runParts are the processes that run starts from its own executable.
var runParts = map[string]func(args []string) error{keeperPart: keep, gatePart: gate}

var errPart = usagef("this command is a part of `peerlock run`; use that")

// keep reads a claim from standard input, and writes the token to standard output.
// It holds the lock for the process group in args until standard input ends.
func keep(args []string) error {
	// A service manager signals every process, and the command may take its time.
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGPIPE)
	var c claim
	if len(args) != 1 {
		return errPart
	}
	group, err := strconv.Atoi(args[0])
	if err != nil || group <= 1 || gob.NewDecoder(os.Stdin).Decode(&c) != nil {
		return errPart
	}
	if err := tether(group); err != nil {
		return fmt.Errorf("can't tie the command's life to the lock: %w", err)
	}
	ctx, dismiss := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		dismiss()
	}()
	granted := false
	err = c.hold(ctx, func(lock *peerlock.Lock) error {
		granted = true
		fmt.Print(lock.Token())
		os.Stdout.Close()
		select {
		case <-ctx.Done():
		case <-lock.Context().Done():
		}
		killGroup(group, c.Cluster.TTL)
		return nil
	})
	if !granted && ctx.Err() != nil {
		return nil
	}
	return err
}

// killGroup returns when a process group is gone. One that has been sent SIGKILL
// is given only so long, since a zombie that nobody reaps stays for ever. One that
// may not be signalled is waited for.
func killGroup(group int, patience time.Duration) {
	start := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := syscall.Kill(-group, syscall.SIGKILL)
		if errors.Is(err, syscall.ESRCH) || err == nil && time.Since(start) > patience {
			return
		}
		time.Sleep(pause)
	}
}

// gate reads the token from the descriptor args[0], and becomes the program
// args[1] with the arguments that follow.
func gate(args []string) error {
	if len(args) < 3 {
		return errPart
	}
	fd, err := strconv.Atoi(args[0])
	if err != nil {
		return errPart
	}
	pipe := os.NewFile(uintptr(fd), "token")
	token, err := io.ReadAll(pipe)
	if pipe.Close(); err != nil || len(token) == 0 {
		return err
	}
	err = syscall.Exec(args[1], args[2:], append(os.Environ(), tokenVariable+"="+string(token)))
	if errors.Is(err, syscall.ENOEXEC) {
		err = fmt.Errorf("%w; a script needs a first line such as #!/bin/sh", err)
	}
	return cannotRun(fmt.Errorf("can't run %q: %w", args[1], err))
}
