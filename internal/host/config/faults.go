package config

// Faults are what package peerlocktest can do to a running node, beyond breaking its network and its registry.
type Faults interface {
	// Tokens returns those of the node's holds of a name.
	Tokens(name string) []int64
	// Revoke ends the node's holds of a name that have one of the tokens. It returns once they have heard.
	Revoke(name string, tokens []int64)
	// SetDeaf has the node hear no member, not even itself, or else hear them again.
	SetDeaf(deaf bool)
	// EndLease ends the node's lease now, and with it all its holds.
	EndLease()
	// Abort stops the node at once, with no word to anybody, so that its Close has nothing to wait for.
	Abort()
}
