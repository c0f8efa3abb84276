package peerlock

import "github.com/peerlock/peerlock/internal/base/catalog"

// An Algorithm is a way to agree on who holds a lock. All keep the same promises,
// and differ in speed and in what a failure delays.
type Algorithm int

const (
	// Lin is the default. It wins a lock by the votes of a majority of its coordinators,
	// which keep them on disk. Of three members, a dead one is outvoted.
	Lin Algorithm = iota

	// Centralized asks the name's one coordinator, and is the fastest. A dead
	// coordinator's names wait for a TTL.
	Centralized

	// RicartAgrawala asks every member, and enters in the order of asking. A dead
	// member delays every name for a TTL. Clients can't lock.
	RicartAgrawala

	// TokenRing passes a token round the members, which suits a name that all of
	// them want all the time. A dead member delays every name for a TTL. Clients
	// can't lock.
	TokenRing
)

// An Election is a way to choose the leader. All choose the same one.
type Election int

const (
	// Bully is the default. It has each member challenge all those above it.
	Bully Election = iota

	// Ring collects the members' IDs on a lap of the ring.
	Ring

	// RingMax is Ring, carrying only the highest ID so far.
	RingMax

	// ChangRoberts sends IDs round the ring, where only the highest survives.
	ChangRoberts
)

// String returns "lin", "centralized", "ricart-agrawala" or "token-ring".
func (a Algorithm) String() string { return catalog.AlgorithmNames.Name(int(a)) }

// MarshalText returns the algorithm's name.
func (a Algorithm) MarshalText() ([]byte, error) {
	return []byte(a.String()), catalog.AlgorithmNames.Check(int(a))
}

// UnmarshalText reads a name, ignoring case, spaces, hyphens and underscores.
func (a *Algorithm) UnmarshalText(text []byte) error {
	return catalog.AlgorithmNames.Parse(string(text), (*int)(a))
}

// String returns "bully", "ring", "ring-max" or "chang-roberts".
func (e Election) String() string { return catalog.ElectionNames.Name(int(e)) }

// MarshalText returns the election's name.
func (e Election) MarshalText() ([]byte, error) {
	return []byte(e.String()), catalog.ElectionNames.Check(int(e))
}

// UnmarshalText reads a name, ignoring case, spaces, hyphens and underscores.
func (e *Election) UnmarshalText(text []byte) error {
	return catalog.ElectionNames.Parse(string(text), (*int)(e))
}
