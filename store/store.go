package store

// A Record is one stored value. Stores give no meaning to keys or values.
type Record struct {
	Key uint64
	// Value is not empty, except in a commit, where that deletes the key.
	Value []byte
}

// A Store is a member's durable memory. A node never makes two calls at once.
type Store interface {
	// Load returns every record in key order, or an error if any is damaged or
	// missing. The caller owns the result.
	Load() ([]Record, error)

	// Commit applies the changes in order, all or none, and returns once they
	// would survive a power cut. It keeps no reference to them. After an error
	// it is unknown whether they were applied, and the node commits no more.
	Commit(changes []Record) error

	// Close releases the store. The node that was given the store calls it.
	Close() error
}
