package peerlockcron

import "github.com/peerlock/peerlock"

// ending reports whether no more runs should begin under a lock: it has ended, or it is wanted.
// Other schedulers only try, which doesn't count, so it is wanted when its node shuts down.
func ending(lock *peerlock.Lock) bool {
	select {
	case <-lock.Wanted():
		return true
	default:
		return lock.Err() != nil
	}
}

// whenEnding calls letGo once that is so. A node that closes or shuts down waits for its locks.
func whenEnding(lock *peerlock.Lock, letGo func()) {
	go func() {
		select {
		case <-lock.Wanted():
		case <-lock.Context().Done():
		}
		letGo()
	}()
}
