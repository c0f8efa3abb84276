//go:build unix

package supervise

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
)

// The first arguments of the helpers, which ps shows.
const (
	keeperArg = "run:keeper"
	gateArg   = "run:gate"
)

// Helper does the work of the keeper or the gate, if args, which follow the program's
// name, say that [Run] started this process as one. A program that calls Run with a
// guard of type G must call Helper first. If isHelper is true, it must then report
// err, and exit with a status that is 0 only if err is nil.
func Helper[G Guard](args []string) (isHelper bool, err error) {
	switch {
	case len(args) > 0 && args[0] == keeperArg:
		return true, keep[G](args[1:])
	case len(args) > 0 && args[0] == gateArg:
		return true, gate(args[1:])
	}
	return false, nil
}

// An outcome tells the keeper that the command and the jobs that it is awaited for have ended by
// themselves. If the supervisor's pipe closes without one, the keeper kills the command.
type outcome struct{ Succeeded bool }

// keep reads a family, a guard and at last an outcome from the descriptor args[0]. It writes
// the permit's Env to args[1].
func keep[G Guard](args []string) error {
	// A service manager signals every process at once, and the keeper has to outlast
	// the command.
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGPIPE)
	if len(args) != 2 {
		return ErrNotFromRun
	}
	var (
		family family
		guard  G
	)
	in, out := gob.NewDecoder(inherited(args[0])), inherited(args[1])
	if in.Decode(&family) != nil || in.Decode(&guard) != nil || family.Group <= 1 {
		return ErrNotFromRun
	}
	untether, err := tether(family.Group)
	if err != nil {
		return fmt.Errorf("can't tie the command's life to its keeper: %w", err)
	}
	ctx, dismiss := context.WithCancel(context.Background())
	var end *outcome // set before ctx ends
	go func() {
		defer dismiss()
		if got := new(outcome); in.Decode(got) == nil {
			end = got
		}
	}()
	granted := false
	err = guard.Hold(ctx, func(p Permit) bool {
		granted = true
		_ = gob.NewEncoder(out).Encode(p.Env) // if the supervisor is dead, ctx ends
		out.Close()
		select {
		case <-p.Context.Done():
		case <-ctx.Done():
			if end != nil && p.Context.Err() == nil {
				untether() // whatever is left of the group is meant to run on
				return end.Succeeded
			}
			if end == nil {
				family.freeze()
			}
		}
		family.kill(p.KillTimeout, func() {})
		return false
	})
	if !granted && ctx.Err() != nil {
		return nil
	}
	return err
}

// inherited returns the descriptor with that number, or nil, on which every call fails.
func inherited(number string) *os.File {
	fd, err := strconv.Atoi(number)
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(fd), "pipe")
}

// gate reads the permit's Env from the descriptor args[0], ignores the signals whose numbers
// are in args[1], and executes the program args[2] with the arguments that follow. If no
// permit comes, it does nothing.
func gate(args []string) error {
	if len(args) < 4 {
		return ErrNotFromRun
	}
	pipe, path, argv := inherited(args[0]), args[2], args[3:]
	if pipe == nil {
		return ErrNotFromRun
	}
	for number := range strings.FieldsSeq(args[1]) {
		if sig, err := strconv.Atoi(number); err == nil {
			signal.Ignore(syscall.Signal(sig))
		}
	}
	var env []string
	err := gob.NewDecoder(pipe).Decode(&env)
	pipe.Close()
	if errors.Is(err, io.EOF) {
		return nil
	}
	if err != nil {
		return err
	}
	env = append(os.Environ(), env...)
	if err = syscall.Exec(path, argv, env); errors.Is(err, syscall.ENOEXEC) { // as execvp does
		err = syscall.Exec("/bin/sh", append([]string{"/bin/sh", path}, argv[1:]...), env)
	}
	return StartError{fmt.Errorf("can't run %q: %w", path, err)}
}
