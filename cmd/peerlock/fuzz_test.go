package main

import (
	"errors"
	"flag"
	"slices"
	"strings"
	"testing"
)

// Each line of an input is an argument of run. Nothing is run.
func FuzzRunArguments(f *testing.F) {
	for _, line := range []string{
		"name cmd -n", "-sw5 name -- cmd", "-nE 9 name -c script", "-- -name -x cmd",
		"--timeout=1.5 name --limit 3 cmd --", "-w",
		"name -c a b", "--id -- name cmd", "-x=1 name cmd", "--help", "-é", "--",
	} {
		f.Add(strings.ReplaceAll(line, " ", "\n"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		args := strings.Split(text, "\n")
		fs, line := newFlags(command{name: "run"}), runLine{}
		defineRun(fs)
		fs.split = func(args []string) ([]string, error) { return line.split(fs, args) }
		if err := fs.parse(slices.Clone(args)); err != nil {
			if !errors.Is(err, flag.ErrHelp) && exitStatus(err) != exitUsage {
				t.Errorf("the status is %d: %v", exitStatus(err), err)
			}
			return
		}
		if len(line.argv) == 0 || !slices.Contains(args, line.name) || len(fs.operands) > 0 {
			t.Fatalf("accepted as %+v, with %q left over", line, fs.operands)
		}
		byShell := len(line.argv) == 3 && line.argv[1] == "-c" && slices.Contains(args, line.argv[2])
		if !byShell && !slices.Equal(line.argv, args[len(args)-len(line.argv):]) {
			t.Errorf("the command became %q", line.argv)
		}
	})
}
