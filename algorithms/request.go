package algorithms

import "cmp"

// A Session names a node's time in the cluster, from joining until it leaves or its
// lease expires. Zero means none.
type Session uint64

// A Stamp identifies a request and orders it among all others.
type Stamp struct {
	Time    int64 // the Lamport clock
	Session Session
}

// Compare orders stamps by time, then by session.
func (s Stamp) Compare(t Stamp) int {
	return cmp.Or(cmp.Compare(s.Time, t.Time), cmp.Compare(s.Session, t.Session))
}

// Before reports whether s is the older stamp.
func (s Stamp) Before(t Stamp) bool { return s.Compare(t) < 0 }

// A Request is one caller's wish for a lock.
type Request struct {
	Name   string
	Stamp  Stamp
	Shared bool // a reader
	Try    bool // gives up if the name is held

	// Weight is the permits that a shared request stands for, if the name is a semaphore's.
	// Coordinators only keep it, for whoever asks.
	Weight uint16
}

// A Share is a session that holds or awaits a name, with the weight of its heaviest request.
type Share struct {
	Session Session
	Weight  uint16
}

// Conflicts reports whether two requests for one name exclude each other.
func (r Request) Conflicts(s Request) bool { return !r.Shared || !s.Shared }

// WaitsFor reports whether r, which has not won, makes holder wanted. A session sees its own
// waiters without being told.
func (r Request) WaitsFor(holder Request) bool {
	return !r.Try && r.Conflicts(holder) && r.Stamp.Session != holder.Stamp.Session
}

// Same reports whether r and s are one request.
func (r Request) Same(s Request) bool { return r.Stamp == s.Stamp }

// MaxRequests is how many locks one node may hold and wait for at once.
const MaxRequests = 1 << 21
