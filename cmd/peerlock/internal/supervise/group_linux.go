package supervise

import "golang.org/x/sys/unix"

// adoptOrphans makes this process the parent of whatever the command leaves behind.
// In a container there may be no other to reap them, and the group would never end.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// tether has the kernel kill a process group when this process ends, however it
// ends, unless untether is called first. Each end of a pipe signals the group when the other is closed, and only
// the exit closes them.
func tether(group int) (untether func(), err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	for _, fd := range ends {
		settings := [][2]int{{unix.F_SETOWN, -group}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}}
		for _, set := range settings {
			if _, err := unix.FcntlInt(uintptr(fd), set[0], set[1]); err != nil {
				return nil, err
			}
		}
	}
	return func() {
		for _, fd := range ends {
			_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0) // it worked on these descriptors above
		}
	}, nil
}
