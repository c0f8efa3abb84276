//go:build unix && !(linux && (amd64 || arm64))

package supervise

import "syscall"

// restoreIgnored can't tell here whether a signal that Go has taken over was ignored.
func restoreIgnored(syscall.Signal) bool { return false }
