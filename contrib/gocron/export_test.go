package peerlockcron

import "time"

// Behind sets e's clock back.
func (e *Elector) Behind(lag time.Duration) *Elector {
	e.now = func() time.Time { return time.Now().Add(-lag) }
	return e
}
