package peerlock

import "github.com/peerlock/peerlock/internal/base/errs"

// Errors to test for with [errors.Is].
var (
	// ErrLocked means that somebody was in the way of a TryLock, TryRLock or TryAcquire.
	ErrLocked = errs.ErrLocked

	// ErrLost means that a lock or a term ended because the node's lease did, or
	// was revoked. Work already done under it is not undone.
	ErrLost = errs.ErrLost

	// ErrNotHeld means that a lock was unlocked, a term given up, or a shard is to move.
	ErrNotHeld = errs.ErrNotHeld

	// ErrDeadlock means that a call, made under the context of a lock, could never be
	// granted while that lock is held. The error's text spells out the cycle.
	ErrDeadlock = errs.ErrDeadlock

	// ErrNoQuorum means that a call waited because the node could not take part:
	// mostly because it reached no majority of members. The error's text says why.
	ErrNoQuorum = errs.ErrNoQuorum

	// ErrClosed means that the node was closed, is shutting down, or stopped for the
	// reason that the error's text gives.
	ErrClosed = errs.ErrClosed

	// ErrInvalidName means that a name was empty or longer than 1,024 bytes.
	ErrInvalidName = errs.ErrInvalidName
)
