package algorithms

import (
	"strconv"
	"time"
)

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
	Watch                    // say so if you hold what this TryLock wants
	Drain                    // tell me when this request has been released
	Drained                  // it has
	Held                     // I won this lock earlier and still hold it
	Declared                 // I have told you all that I hold and want
)

// Messages of a handover in which a session is silent. No algorithm sees them.
const (
	AskReport Kind = iota + 24 // what may this session hold?
	MayHold                    // this name
	Reported                   // and no other, as far as this report can tell
	RollCall                   // I am about to leave: are you there?
	Present                    // yes, and I have all that you sent before
)

// Messages of the elections.
const (
	Election    Kind = iota + 32 // an election is under way
	Answer                       // I outrank you and take over
	Coordinator                  // this process has won
	Elected                      // the same, as Chang and Roberts name it
)

// Messages that all algorithms share: TryLock's probe, and the survey of
// holders.
const (
	Probe    Kind = iota + 64 // does one of your callers hold this name?
	Busy                      // yes
	Survey                    // ask everyone who holds this name
	List                      // what do you hold?
	Listing                   // I hold this
	Listed                    // and that is all
	Surveyed                  // everyone has answered
)

// Directory is the kind of the messages about roles' leaders and about waits. No algorithm sees them.
const Directory Kind = 96

var kindNames = [...]string{
	Ask: "REQUEST", Grant: "GRANT", Release: "RELEASE", Inquire: "INQUIRE", Yield: "YIELD",
	OK: "OK", Pass: "TOKEN", Watch: "WATCH", Drain: "DRAIN", Drained: "DRAINED",
	Held: "HELD", Declared: "DECLARED",
	AskReport: "ASK-REPORT", MayHold: "MAY-HOLD", Reported: "REPORTED", RollCall: "ROLL-CALL", Present: "PRESENT",
	Election: "ELECTION", Answer: "OK", Coordinator: "COORDINATOR", Elected: "ELECTED",
	Probe: "PROBE", Busy: "BUSY", Survey: "SURVEY", List: "LIST", Listing: "LISTING",
	Listed: "LISTED", Surveyed: "SURVEYED", Directory: "DIRECTORY",
}

// String returns the name that the textbooks use.
func (k Kind) String() string {
	if int(k) < len(kindNames) && kindNames[k] != "" {
		return kindNames[k]
	}
	return "KIND-" + strconv.Itoa(int(k))
}

// ForMutex reports whether k belongs to a lock algorithm.
func (k Kind) ForMutex() bool { return k < Election }

// ForElection reports whether k belongs to an election.
func (k Kind) ForElection() bool { return k >= Election && k < Probe }

// A Message goes from one session to another. Its receiver must not change what
// it points to. Those structs are positional on the wire, so only append to their fields.
type Message struct {
	Kind Kind
	Request
	Token      *Token   // with Pass
	Candidates []int    // in elections
	Holding    *Holding // with Busy, and in surveys
	Report     *Report  // with Reported
}

// A Report is what a member knows of a silent session from one epoch. It follows a
// MayHold for each name on which the session had a claim there. In all these messages
// the stamp's session is the silent one.
type Report struct {
	Author Session
	Epoch  uint64
	Last   uint64 // the author's newest view in that epoch
	Seats  []Seat // in that view
	// Next is the first epoch in which the author may grant again, or 0 if it still does.
	Next  uint64
	Names int // how many came before the report

	// Granted is set if the names cover all that the author's seat granted in the epoch,
	// and Carried if they cover the session's earlier locks that the seat coordinates.
	Granted, Carried bool
}

// A Token is the right to enter, in the token ring.
type Token struct {
	// Used tells whether anyone has wanted the token during this lap.
	Used bool
	// Holders may hold the lock without having the token: readers, and winners
	// from an earlier epoch.
	Holders []Request
}

// A Holding describes a held lock, or with no token a call that waits. In a Survey or a
// List it narrows the question: with no token to waiters, and with one to a hold to revoke.
type Holding struct {
	ID    string
	Token int64
	Age   time.Duration // not a time of day, because clocks need not agree

	Label  string
	Kind   uint8 // of name
	Weight int
}
