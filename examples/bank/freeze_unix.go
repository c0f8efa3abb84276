//go:build unix

package main

import "syscall"

func (p *process) freeze() error { return p.cmd.Process.Signal(syscall.SIGSTOP) }
func (p *process) thaw() error   { return p.cmd.Process.Signal(syscall.SIGCONT) }

// ownGroup keeps Ctrl-C for the parent. And if the parent is killed, the system
// hangs up on a frozen teller, which could not notice by itself.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
