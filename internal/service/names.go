package service

import (
	"github.com/peerlock/peerlock/internal/service/deadlock"
	"github.com/peerlock/peerlock/internal/service/holdup"
	"github.com/peerlock/peerlock/internal/service/leader"
	"github.com/peerlock/peerlock/internal/service/ledger"
	"github.com/peerlock/peerlock/internal/service/locks"
	"github.com/peerlock/peerlock/internal/service/survey"
)

// The values that pass through the door. Each is documented in the part that owns it.
type (
	// A Call is one call for a lock, and then the lock.
	Call = locks.Call
	// A Caller hears what becomes of a Call.
	Caller = locks.Caller
	// A Kind is a name space.
	Kind = locks.Kind
	// A Holder describes a held lock, or with no token a call that waits.
	Holder = locks.Holder
	// A Query is what a survey asks.
	Query = survey.Query
	// A Holdup says why names are not granted.
	Holdup = holdup.Holdup
	// A Leader is a term of the cluster's leader, or of a role's.
	Leader = leader.Leader
	// A Campaign is the steps of a node's calls of Lead.
	Campaign = leader.Campaign
	// A Candidate is one of those calls.
	Candidate = leader.Candidate

	// A Stake is something that is held or awaited.
	Stake = locks.Stake
	// A Hold is a lock or a term that a call is made under.
	Hold = deadlock.Hold
	// A Waiter is a call that may be part of a deadlock.
	Waiter = deadlock.Waiter
)

// The kinds of name.
const (
	Plain     = locks.Plain
	Role      = locks.Role
	Semaphore = locks.Semaphore
)

// Limits on calls.
const (
	MaxName  = locks.MaxName
	MaxLabel = locks.MaxLabel
	MaxParts = locks.MaxParts
)

// VoteLinger is how long the record of a vote outlasts its use.
const VoteLinger = ledger.Linger

// Leadership returns the stake of the cluster's leader, or of a candidate.
func Leadership(preemption bool) Stake { return deadlock.Leadership(preemption) }

// Key returns what the algorithms know a name of that kind by.
func Key(kind Kind, name string) string { return locks.Key(kind, name) }

// All returns the Parts of a Call for several names.
func All(names []string) *locks.Parts { return locks.All(names) }

// Permits returns the Parts of a Call for some of a semaphore's permits.
func Permits(size, weight int) *locks.Parts { return locks.Permits(size, weight) }
