//go:build !linux && !darwin && !windows

package replica

// network returns "", since nothing here tells this machine from its clones. Two that were taken for one would
// each prove the other's replica dead.
func network() (kernel, namespace string) { return "", "" }
