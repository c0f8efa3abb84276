package replica

import "golang.org/x/sys/unix"

// network names this boot of the kernel, which has one network, or returns "" if it can't.
func network() (kernel, namespace string) {
	kernel, _ = unix.Sysctl("kern.bootsessionuuid")
	return kernel, ""
}
