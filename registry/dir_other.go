//go:build !windows

package registry

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// atomically runs one removal or rename, which is atomic here as it is.
func atomically(_ *os.Root, change func() error) error { return change() }

func busy(error) bool { return false }

// checkOwners refuses a path of which any user could have made a part, and another has. As
// under Linux's protected_regular, an entry of a world-writable directory must belong to this
// user or to that directory's, or else to root. Other owners, as of a volume, were chosen by
// someone with the right to.
func checkOwners(path string) error {
	parent := filepath.Dir(path)
	if parent == path {
		return nil
	}
	if err := checkOwners(parent); err != nil {
		return err
	}
	dir, err := os.Stat(parent)
	if err != nil {
		return err
	}
	entry, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if dir.Mode()&0o002 != 0 && !slices.Contains([]int{os.Geteuid(), owner(dir), 0}, owner(entry)) {
		return fmt.Errorf("anyone may write to %q, and %q belongs to user %d, "+
			"who could choose the cluster's secret: use a private directory", parent, path, owner(entry))
	}
	return nil
}

func owner(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }
