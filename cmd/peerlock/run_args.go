package main

import (
	"os"
	"runtime"
	"slices"
	"strings"
)

const (
	runOrder = "give one name, then the command"
	busyFlag = "conflict-exit-code"
)

// A flockFlag is one of flock(1)'s, in terms of run's own.
type flockFlag struct {
	ours    string
	givesUp bool // it makes a busy lock end the run, which then exits as flock does
}

var flockFlags = map[string]flockFlag{
	"n": {"nonblock", true}, "nb": {"nonblock", true}, "nonblocking": {"nonblock", true},
	"w": {"timeout", true}, "wait": {"timeout", true},
	"s": {ours: "shared"},
	"x": {ours: "shared=false"}, "e": {ours: "shared=false"}, "exclusive": {ours: "shared=false"},
	"o": {ours: "close"},
	"E": {ours: busyFlag},
}

// A runLine is what run's arguments say besides its own flags.
type runLine struct {
	name        string
	argv        []string
	windowsLine string // argv as one string, if the usual quoting won't do
	asFlock     bool   // -n or -w was given
}

// split takes the name and the command out of args, and returns the flags in the form that
// package flag reads. The command begins at the first word after the name that is no flag, or
// after "--". A "--" before the name makes the next word the name, whatever it looks like.
func (l *runLine) split(f *flags, args []string) (ours []string, err error) {
	named := false
	for len(args) > 0 {
		word := args[0]
		args = args[1:]
		switch {
		case word == "--" && !named && len(args) > 0:
			l.name, named, args = args[0], true, args[1:]
		case word == "-c" || word == "--command":
			if len(args) == 0 || l.argv != nil {
				return nil, f.misuse("give -c one string")
			}
			l.argv, l.windowsLine = shellCommand(runtime.GOOS, os.Getenv, args[0])
			args = args[1:]
		case word != "--" && word != "-" && strings.HasPrefix(word, "-"):
			flags, wantsValue := l.translate(f, word)
			if flags == nil { // package flag has the answer, be it help or an error
				return append(ours, word), nil
			}
			ours = append(ours, flags...)
			if wantsValue {
				if len(args) == 0 {
					return ours, nil // which is an error too
				}
				ours[len(ours)-1], args = ours[len(ours)-1]+"="+args[0], args[1:]
			}
		case !named && word != "--":
			l.name, named = word, true
		case l.argv != nil:
			return nil, f.misuse("give -c one string, in quotes, and no other command")
		case word == "--":
			l.argv, args = args, nil
		default:
			l.argv, args = slices.Concat([]string{word}, args), nil
		}
	}
	if !named || len(l.argv) == 0 {
		return nil, f.misuse(runOrder)
	}
	return ours, nil
}

// translate returns the flags that one word stands for, or nil if it is unknown, and whether
// the next word is the value of the last. The word is one name, or a bundle such as -sw5.
func (l *runLine) translate(f *flags, word string) (flags []string, wantsValue bool) {
	add := func(name string) bool {
		if theirs, ok := flockFlags[name]; ok {
			name, l.asFlock = theirs.ours, l.asFlock || theirs.givesUp
		}
		bare, _, _ := strings.Cut(name, "=")
		known := f.Lookup(bare)
		if known == nil {
			return false
		}
		_, isSwitch := known.Value.(interface{ IsBoolFlag() bool })
		flags, wantsValue = append(flags, "--"+name), !isSwitch
		return true
	}
	if name, value, hasValue := strings.Cut(strings.TrimPrefix(word[1:], "-"), "="); add(name) {
		if hasValue {
			return []string{flags[0] + "=" + value}, false
		}
		return flags, wantsValue
	}
	for letters := word[1:]; letters != ""; {
		if !add(letters[:1]) {
			return nil, false
		}
		letters = letters[1:]
		if wantsValue && letters != "" {
			flags[len(flags)-1] += "=" + letters
			return flags, false
		}
	}
	return flags, wantsValue
}
