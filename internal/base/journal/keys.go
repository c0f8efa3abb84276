package journal

// The keys of a member's store. They are part of the stored format.
const (
	IdentityKey uint64 = iota + 1 // whose directory this is
	ViewKey                       // the newest view
	AcceptorKey                   // what Paxos has promised for the next
	LeftKey                       // the last session that left cleanly
	HandoverKey                   // the last epoch whose handover completed
	CommitsKey                    // how many commits there have been, and who made the last
	LeasesKey                     // the notes on silent sessions
	CrashesKey                    // how often in a row the member has crashed, unless it exits cleanly
	// FirstVoteKey starts the votes, which take rising keys because bbolt commits
	// adjacent keys several times as fast as scattered ones.
	FirstVoteKey uint64 = 1 << 8
)
