package clock

import "golang.org/x/sys/unix"

const (
	totalClock = unix.CLOCK_MONOTONIC_RAW
	awakeClock = unix.CLOCK_UPTIME_RAW // the one Go reads
)
