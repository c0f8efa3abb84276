package store

// A Record is one stored value. Stores give no meaning to keys or values.
type Record struct {
	Key uint64
	// Value is not empty, except in a commit, where that deletes the key.
	Value []byte
}

// A Store is a member's durable memory. A node never makes two calls at once.
//
// A member that forgets a vote, or votes twice, can give a lock two holders. So
// safety relies on every one of these duties:
//
//   - One user at a time. From a successful Load until Close, anyone else who opens or
//     loads the same storage, in any process on any machine, gets [ErrInUse]. The claim
//     may end with its owner's process, but never while its owner can still commit.
//   - Durability. What Commit has acknowledged survives a crash and a power cut.
//   - Atomicity. A commit that fails or is interrupted applies all its changes or none.
//   - No going back. Load returns the result of every acknowledged commit: never an
//     older state, as from a lagging replica, and never a part. In any doubt it fails
//     with [ErrDamaged]. Storage that was lost whole between two runs may load as empty,
//     and storage that an operator has restored whole may load as its backup: the cluster
//     allows for both.
//   - No copies. Two stores never run from the same records.
//
// Package storetest checks those that can be checked without a crash.
//
// A store may also have a method Check() error, as [Bolt] has. The node then calls it
// about once a second, and treats an error like that of a Commit.
type Store interface {
	// Load claims the store and returns every record in key order. The caller owns
	// the result. Until Close, a second Load on the same value gets [ErrInUse] too.
	//
	// Load returns only what would survive a power cut, even if a crash or a failed
	// Commit has left something else in a cache.
	//
	// After Close, Load opens the storage again, with the same duties. A store that
	// can't may keep returning an error, and its member then stays without a vote.
	Load() ([]Record, error)

	// Commit applies the changes in order, and keeps no reference to them. After an
	// error it is unknown whether they were applied. The node then calls Close and
	// Load, again and again until Load succeeds, and repeats the commit.
	Commit(changes []Record) error

	// Close ends the claim, after which Commit fails. The node that was given the
	// store calls it, also after a Load that failed with anything but [ErrInUse].
	Close() error
}
