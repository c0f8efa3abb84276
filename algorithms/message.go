package algorithms

import "strconv"

// A Kind says what a message means. The values are part of the wire format.
type Kind uint8

// Messages of the lock algorithms.
const (
	Ask      Kind = iota + 1 // I want this lock
	Grant                    // you have it, or my vote for it
	Release                  // I no longer hold or want it
	Inquire                  // an older request is here: may I have my vote back?
	Yield                    // take it back
	OK                       // I don't object
	Pass                     // here is the token
	Watch                    // say so if you hold what this TryLock wants, or want what this request holds
	Drain                    // tell me when this request has been released
	Drained                  // it has
	Held                     // I won this lock earlier and still hold it; say so, even again, if it is wanted
	Declared                 // I have told you all that I hold and want
	Lighten                  // my request now has this lower weight
	Wanted                   // somebody waits for what this request has
)

// Messages of the elections.
const (
	Election    Kind = iota + 32 // an election is under way
	Answer                       // I outrank you and take over
	Coordinator                  // this process has won
	Elected                      // the same, as Chang and Roberts name it
)

var kindNames = [...]string{
	Ask: "REQUEST", Grant: "GRANT", Release: "RELEASE", Inquire: "INQUIRE", Yield: "YIELD",
	OK: "OK", Pass: "TOKEN", Watch: "WATCH", Drain: "DRAIN", Drained: "DRAINED",
	Held: "HELD", Declared: "DECLARED", Lighten: "LIGHTEN", Wanted: "WANTED",
	Election: "ELECTION", Answer: "OK", Coordinator: "COORDINATOR", Elected: "ELECTED",
}

// String returns the name that the textbooks use.
func (k Kind) String() string {
	if int(k) < len(kindNames) && kindNames[k] != "" {
		return kindNames[k]
	}
	return "KIND-" + strconv.Itoa(int(k))
}

// ForMutex reports whether k belongs to a lock algorithm.
func (k Kind) ForMutex() bool { return Ask <= k && k < Election }

// ForElection reports whether k belongs to an election.
func (k Kind) ForElection() bool { return k >= Election }

// A Message goes from one session to another. Its receiver must not change what
// it points to. It and its structs are positional on the wire, so only append to their fields.
type Message struct {
	Kind       Kind
	Request    `codec:"Request"`
	Token      *Token // with Pass
	Candidates []int  // in elections
	Wanted     bool   // with Grant, in place of a Wanted of its own
}

// A Token is the right to enter, in the token ring.
type Token struct {
	// Used tells whether anyone has wanted the token during this lap.
	Used bool
	// Holders may hold the lock without having the token: readers, and winners
	// from an earlier epoch.
	Holders []Request
}
