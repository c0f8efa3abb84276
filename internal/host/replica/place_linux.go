package replica

import (
	"os"
	"strings"
)

// network names this boot of the kernel and this process's network namespace, or returns "" if it can't. A
// namespace's number is used again only once all its processes have ended.
func network() (kernel, namespace string) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "", ""
	}
	if namespace, err = os.Readlink("/proc/self/ns/net"); err != nil {
		return "", ""
	}
	return strings.TrimSpace(string(boot)), namespace
}
