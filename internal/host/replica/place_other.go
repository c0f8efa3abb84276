//go:build !linux

package replica

import "os"

// network names this machine, which has one network, or returns "" if it can't.
func network() (kernel, namespace string) {
	kernel, _ = os.Hostname()
	return kernel, ""
}
