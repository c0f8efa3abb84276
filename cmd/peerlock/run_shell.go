package main

import "cmp"

// shellCommand returns the arguments that make the user's shell run a script. On Windows it also
// returns the whole command line, since cmd.exe does not split one as other programs do.
func shellCommand(goos string, getenv func(string) string, script string) (argv []string, line string) {
	if goos != "windows" {
		return []string{cmp.Or(getenv("SHELL"), "/bin/sh"), "-c", script}, ""
	}
	// With /s it drops the outer quotes and takes the rest as typed. With /d it skips the AutoRun commands.
	shell := cmp.Or(getenv("ComSpec"), "cmd.exe")
	return []string{shell, "/d", "/s", "/c", script}, `"` + shell + `" /d /s /c "` + script + `"`
}
