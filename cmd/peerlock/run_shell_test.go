package main

import "testing"

func TestWindowsRunsAScriptWithCmdAsTyped(t *testing.T) {
	const script = `echo "a b" & dir C:\`
	for comSpec, want := range map[string]string{
		"":                   `"cmd.exe" /d /s /c "echo "a b" & dir C:\"`,
		`C:\My Bins\cmd.exe`: `"C:\My Bins\cmd.exe" /d /s /c "echo "a b" & dir C:\"`,
	} {
		env := map[string]string{"ComSpec": comSpec, "SHELL": "/usr/bin/bash"}
		if _, got := shellCommand("windows", func(name string) string { return env[name] }, script); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
