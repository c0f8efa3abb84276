package peerlock

// Wanted returns a channel that is closed once another call waits for this lock, on any node, or
// this node shuts down. The lock stays held: it is for the holder to finish early if it can. Tries
// don't count. It is a hint: over a slow link, a call that no longer waits may count. A LockAll waits
// for one name at a time, and a semaphore's permits are wanted when a caller finds no room.
//
// It stays open if the lock ends unwanted, so select on [Lock.Context] too.
func (l *Lock) Wanted() <-chan struct{} { return l.hold.Wanted() }
