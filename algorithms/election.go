package algorithms

// An Assembly is what an election can do. Its processes are numbered from 0 by
// rank, and the highest live one must win.
//
// Who is alive does not change during an election: a crash or a return starts a
// new one. So where the textbooks wait for a timeout, Send answers at once.
type Assembly interface {
	// Self is this process's number.
	Self() int

	// Size is the number of processes, dead or alive.
	Size() int

	// Send queues a message, and reports whether its receiver is alive.
	Send(to int, m Message) bool

	// Decide reports the winner.
	Decide(winner int)
}

// An Elector is one process's part in one election.
type Elector interface {
	// Start calls the election. Any number of processes may do so.
	Start()

	// Receive handles a message. All but Answer name at least one candidate.
	Receive(from int, m Message)
}

// An ElectionMethod describes an election algorithm.
type ElectionMethod struct {
	Name string
	New  func(Assembly) Elector
}

// Forward sends a message to the next live process on the ring, which is the
// sender itself if it is alone.
func Forward(a Assembly, kind Kind, candidates ...int) {
	for step := 1; step <= a.Size(); step++ {
		if a.Send((a.Self()+step)%a.Size(), Message{Kind: kind, Candidates: candidates}) {
			return
		}
	}
}
