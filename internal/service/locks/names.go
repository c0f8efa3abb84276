package locks

import (
	"strings"

	"github.com/peerlock/peerlock/internal/base/view"
)

// A Kind is a name space. Equal names of two kinds have nothing to do with each other.
type Kind uint8

// The kinds. The values are part of the wire format, and of stored votes.
const (
	Plain     Kind = iota // of Lock and its variants
	Role                  // of Role.Lead
	Semaphore             // a semaphore's turnstile
	permit                // a semaphore's second name, on which its holders have their weights
	Shard                 // a group's name, a slash and a shard's number
	Group                 // one of the locks by which a group's workers agree, which users don't see
)

// listed reports whether users see each call of this kind. They see a semaphore's as a whole.
func (k Kind) listed() bool { return k == Plain || k == Role || k == Shard }

// String returns the word that users see.
func (k Kind) String() string {
	switch k {
	case Plain:
		return "lock"
	case Role:
		return "role"
	case Shard, Group:
		return "shard"
	}
	return "semaphore"
}

// tokenCycle is eight ticks of the clock, of which roles, shards and semaphores each have one.
const tokenCycle = 8 * view.Step

// mayUse reports whether a tick of the clock may be the token of such a name. No two kinds
// that users see share a tick, so a name and a token tell a hold from those of other kinds.
func (k Kind) mayUse(tick int64) bool {
	owner := Plain
	switch tick % tokenCycle {
	case 0:
		owner = Role
	case tokenCycle / 2:
		owner = Semaphore
	case tokenCycle * 3 / 4:
		owner = Shard
	}
	return k == owner || k == permit || k == Group
}

// token ticks the clock until it shows a token for this kind of name, or the range is used up.
func (k Kind) token(clock Clock) (token int64, ok bool) {
	for {
		token, ok = clock.Tick()
		if !ok || k.mayUse(token) {
			return token, ok
		}
	}
}

// Limits, in bytes.
const (
	MaxName   = 1024
	MaxLabel  = view.MaxLabel
	MaxSuffix = len("/16384") // after the name of a group of shards
	MaxKey    = len(escape) + 1 + MaxName + MaxSuffix
)

// escape begins the keys that are not simply names.
const escape = "\x00\xffpl"

// Key returns what the algorithms know a name by. No two names, of any kinds, share a key.
func Key(kind Kind, name string) string {
	if kind == Plain && !strings.HasPrefix(name, escape) {
		return name
	}
	return escape + string([]byte{byte(kind)}) + name
}

// Keys returns the keys on which a node has a claim while it holds a name of any kind, or else awaits it.
func Keys(name string, waiters bool) []string {
	semaphore := permit
	if waiters {
		semaphore = Semaphore
	}
	return []string{Key(Plain, name), Key(Role, name), Key(Shard, name), Key(semaphore, name)}
}
