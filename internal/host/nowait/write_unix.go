//go:build unix

package nowait

import "syscall"

const supported = true

// writeSome returns how many bytes the kernel took. The descriptor is non-blocking, as package
// net makes all of its own. An error counts as none: Drain meets it again, or waits for room.
func writeSome(fd uintptr, b []byte) int {
	n, _ := syscall.Write(int(fd), b)
	return max(n, 0)
}
