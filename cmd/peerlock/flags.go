package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/host/config"
)

// flags are a command's arguments. Unlike in a plain FlagSet, flags may follow
// operands, and settings may come from the environment.
type flags struct {
	*flag.FlagSet
	command  command
	settings []string // the flags that have a variable
	operands []string

	// split, if set, takes all but the flags out of the arguments of a command with its own grammar.
	split func(args []string) (flags []string, err error)
	// check, if set, looks at the settings together, once they are all read.
	check func() error
}

func newFlags(c command) *flags {
	f := &flags{FlagSet: flag.NewFlagSet(c.name, flag.ContinueOnError), command: c}
	f.SetOutput(io.Discard)
	return f
}

// setting gives a flag a variable, and returns its name.
func (f *flags) setting(name string) string {
	f.settings = append(f.settings, name)
	return name
}

// oneDash finds a flag's name in the errors of package flag.
var oneDash = regexp.MustCompile(`(defined:|argument:|for flag|for) -`)

func (f *flags) parse(args []string) (err error) {
	if f.split != nil {
		if args, err = f.split(args); err != nil {
			return err
		}
	}
	var afterDash []string
	if i := slices.Index(args, "--"); i >= 0 {
		args, afterDash = args[:i], args[i+1:]
	}
	for len(args) > 0 {
		switch err := f.Parse(args); {
		case errors.Is(err, flag.ErrHelp):
			return err
		case err != nil && strings.HasSuffix(err.Error(), "-secret"):
			return usagef("other users can read a command line; give the secret with --secret-file or PEERLOCK_SECRET")
		case err != nil:
			return f.misuse(oneDash.ReplaceAllString(err.Error(), "$1 --"))
		}
		args = f.Args()
		if len(args) > 0 {
			f.operands, args = append(f.operands, args[0]), args[1:]
		}
	}
	f.operands = append(f.operands, afterDash...)
	for _, name := range f.settings {
		if f.given(name) {
			continue
		}
		if err := config.ReadVariable(f.Lookup(name)); err != nil {
			return f.misuse(err.Error())
		}
	}
	if f.check != nil {
		return f.check()
	}
	return nil
}

func (f *flags) given(name string) (found bool) {
	f.Visit(func(one *flag.Flag) { found = found || one.Name == name })
	return found
}

// checkOperands refuses fewer or more than the command takes.
func (f *flags) checkOperands() error {
	switch takes := f.command.operands; {
	case len(f.operands) < takes.least:
		return f.misuse("an argument is missing")
	case len(f.operands) > takes.most:
		return f.misuse(fmt.Sprintf("unexpected argument %q", f.operands[takes.most]))
	}
	return nil
}

func (f *flags) synopsis() string {
	return strings.TrimSpace(fmt.Sprintf("peerlock %s [flags] %s", f.command.name, f.command.operands.synopsis))
}

func (f *flags) misuse(what string) error {
	return usagef("%s; write `%s`, or see `peerlock %s --help`", what, f.synopsis(), f.command.name)
}

func (f *flags) printHelp() {
	fmt.Printf("Usage: %s\n%s\nFlags:\n", f.synopsis(), f.command.help)
	f.VisitAll(func(one *flag.Flag) {
		value, usage := flag.UnquoteUsage(one)
		head := strings.TrimSpace(one.Name + " " + value)
		if slices.Contains(f.settings, one.Name) {
			head += ", or " + config.Variable(one.Name)
		}
		if !slices.Contains([]string{"", "0", "0s", "false"}, one.DefValue) {
			usage += fmt.Sprintf(" (default %s)", one.DefValue)
		}
		fmt.Printf("  --%s\n        %s\n", head, usage)
	})
}

// durationVar is DurationVar, but takes a bare number as seconds, as flock does.
func (f *flags) durationVar(into *time.Duration, name string, initial time.Duration, usage string) {
	*into = initial
	f.Var((*config.Duration)(into), name, usage)
}
