package registry

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// atomically runs one removal or rename. Windows does each by opening the file first,
// so without a lock the removal of a draft could follow it through its rename.
func atomically(root *os.Root, change func() error) error {
	f, err := root.OpenFile("lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	if err := windows.LockFileEx(windows.Handle(f.Fd()), flags, 0, 1, 0, new(windows.Overlapped)); err != nil {
		return err
	}
	defer func() { _ = windows.UnlockFileEx(windows.Handle(f.Fd()), 0, 1, 0, new(windows.Overlapped)) }()
	return change()
}

// busy reports whether another process, perhaps a virus scanner, was in the way.
func busy(err error) bool {
	return errors.Is(err, windows.ERROR_LOCK_VIOLATION) || errors.Is(err, windows.ERROR_SHARING_VIOLATION)
}

// checkOwners has no modes to go by here, where each user has a temporary directory of their own.
func checkOwners(string) error { return nil }
