package main

import (
	"errors"
	"syscall"
)

// Windows has no signal that stops a process.
func (p *process) freeze() error { return errors.ErrUnsupported }
func (p *process) thaw() error   { return nil }

// ownGroup keeps Ctrl-C for the parent.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
