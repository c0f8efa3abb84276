//go:build !linux && !darwin

package clock

import "time"

// suspendedSinceBoot has nothing to add on Windows, where Go's monotonic clock
// counts suspends. On other systems they count only if that clock does.
func suspendedSinceBoot() time.Duration { return 0 }
