// Package errs holds the errors that callers test for. The root package documents them.
package errs

import (
	"errors"
	"fmt"
)

// Why a call fails or a lock ends.
var (
	ErrLocked   = errors.New("peerlock: the name is locked")
	ErrLost     = errors.New("peerlock: the lock was lost, because this node's lease ended")
	ErrNotHeld  = errors.New("peerlock: no longer held")
	ErrNoQuorum = errors.New("peerlock: no quorum")
	ErrDeadlock = errors.New("peerlock: deadlock")
	ErrClosed   = errors.New("peerlock: the node is closed")

	ErrInvalidName = errors.New("peerlock: invalid name")
)

// ErrShuttingDown matches ErrClosed.
var ErrShuttingDown = fmt.Errorf("%w to new work, since it is shutting down", ErrClosed)

// ErrRevoked matches ErrLost, with another reason in its text.
var ErrRevoked error = revoked{}

type revoked struct{}

func (revoked) Error() string        { return "peerlock: the lock was lost, because it was revoked" }
func (revoked) Is(target error) bool { return target == ErrLost }
