package algorithms

// An Env is what a lock algorithm can do. No method calls back into the
// algorithm.
type Env interface {
	// Self is the session that runs the algorithm.
	Self() Session

	// Send queues a message, which may be to Self. One to a dead session, or to
	// session 0, is dropped.
	Send(to Session, m Message)

	// Enter reports that one of Self's requests has won.
	Enter(r Request)

	// Wanted reports that another session waits behind one of Self's requests that has won.
	// Tries don't count. It may be repeated. Unless it is sure, it takes a Watch to find out.
	Wanted(r Request, sure bool)

	// Probe asks a session to tell the author of try, a TryLock, as soon as one
	// of its callers holds that name.
	Probe(holder Session, try Request)

	// Defer is for work that grows with the number of names, and so must not
	// hold up a heartbeat. It calls task again and again, between other events,
	// until it reports that there is no more. Tasks run in the order given.
	Defer(task func() (more bool))

	// Later calls fn once, after a few milliseconds. It is for putting off messages that are
	// seldom needed, and never for deciding that somebody has failed.
	Later(fn func())

	// Ledger is this member's durable record of votes.
	Ledger() Ledger
}

// A Mutex is one session's part in a lock algorithm, for one epoch: a span in
// which the coordinators stay the same.
//
// A new epoch gets a new Mutex, to which the session declares its requests
// through Resume and Acquire. A coordinator receives a request only once it has
// heard from all who may hold that name, so it never grants what is still held.
type Mutex interface {
	// Acquire starts a request.
	Acquire(r Request)

	// Resume declares a request that won in an earlier epoch.
	Resume(r Request)

	// Watch makes sure that Env.Wanted follows if a request that has won is wanted, now or
	// later. Without it, an algorithm reports only what it can learn at no cost to a request
	// that nobody waits behind. Again is set if it has reported r before, and must look afresh.
	Watch(r Request, again bool)

	// Release ends a request, whether or not it has won.
	Release(r Request)

	// Receive handles a message of this epoch from a live session.
	Receive(from Session, m Message)

	// Update reports that sessions have come or gone.
	Update(next *Roster)

	// Remembered returns how many entries it keeps, which is none once no name is in use.
	Remembered() int
}

// A Coordinated Mutex is one in which a request wins only by a Grant from a majority of
// the name's first owners on the ring, and a Grant answers only an Ask. Its coordinators
// can therefore tell what a silent session may hold.
type Coordinated interface {
	Mutex

	// Coordinators returns how many coordinators a name has, if there are enough seats.
	Coordinators() int

	// Loaded reports whether the coordinator knows its votes, as it may not yet after a restart.
	Loaded() bool

	// NamesOf returns a task that visits, at least once, each name that s holds or awaits at
	// this coordinator until the task ends. Only one such task may be under way. It works
	// even after the epoch has ended.
	NamesOf(s Session, visit func(name string)) func() (more bool)

	// Shares returns the sessions that hold or await a name at this coordinator, in order. It
	// reports false if it does not know them all, as it may not yet after a restart.
	Shares(name string) (shares []Share, known bool)

	// Lighten gives a lower weight to a request that has won.
	Lighten(r Request)
}

// A Durable Mutex keeps its votes in the Ledger, so that a coordinator can
// restart within an epoch.
type Durable interface {
	Mutex

	// Stored reports that more of the Ledger is on disk.
	Stored()
}

// A Ledger records which sessions may have this coordinator's vote for which
// names. It may list more than have one, but never fewer.
type Ledger interface {
	// Record starts to record that s may have the vote for name.
	Record(name string, s Session)

	// RecordHeld is Record for a lock that was won earlier. It is stored by name at once.
	RecordHeld(name string, s Session)

	// Recorded reports whether a record on disk covers that vote.
	Recorded(name string, s Session) bool

	// Release undoes one Record or RecordHeld. The record is erased some time after the last.
	Release(name string, s Session)

	// Recovered returns a task that visits each vote which an earlier process of this
	// coordinator may have given in this epoch, and stored by name. The handover keeps
	// from the Mutex any request that could conflict with its other votes.
	Recovered(visit func(name string, s Session)) func() (more bool)
}

// A Backend describes a lock algorithm.
type Backend struct {
	Name string

	// Clients tells whether a node that is not a member can take locks.
	Clients bool

	// Majorities tells whether a name needs only a majority of its coordinators. If not,
	// one dead member can stop it until that member's lease ends.
	Majorities bool

	// SeesWaiters tells whether a holder hears of waiters at no cost while there are none. Only
	// then is it worth keeping a name between calls.
	SeesWaiters bool

	// Seats picks the coordinators, in ID order.
	Seats func(Cluster) []Seat

	// New starts an epoch.
	New func(Env, *Roster) Mutex
}
