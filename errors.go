package peerlock

import (
	"errors"

	"github.com/peerlock/peerlock/internal/core"
)

// Errors to test for with [errors.Is].
var (
	// ErrLocked means that somebody held the name during a TryLock.
	ErrLocked = core.ErrLocked

	// ErrLost means that a lock or a term ended because the node's lease did. Work
	// already done under it is not undone.
	ErrLost = core.ErrLost

	// ErrNotHeld means that a lock was unlocked, or a term given up.
	ErrNotHeld = errors.New("peerlock: no longer held")

	// ErrNoQuorum means that a call waited because the node could not take part:
	// mostly because it reached no majority of members. The error's text says why.
	ErrNoQuorum = core.ErrNoQuorum

	// ErrClosed means that the node was closed, or stopped for the reason that the
	// error's text gives.
	ErrClosed = core.ErrClosed

	// ErrInvalidName means that a name was empty or longer than 1,024 bytes.
	ErrInvalidName = errors.New("peerlock: invalid name")
)
