// Package control is the messages that the service's parts exchange beside those of the
// algorithms, which never see them.
package control

import (
	"strconv"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
)

// A Kind says what a message means. The values are part of the wire format.
type Kind uint8

// Messages of a handover in which a session is silent. The stamp's session is the silent one.
const (
	AskReport Kind = iota + 1 // what may this session hold?
	MayHold                   // this name
	Reported                  // and no other, as far as this report can tell
	RollCall                  // I am about to leave: are you there?
	Present                   // yes, and I have all that you sent before
)

// Messages of TryLock.
const (
	Probe Kind = iota + 16 // does one of your callers hold this name?
	Busy                   // yes
)

// Messages of a survey of holders or waiters.
const (
	Survey   Kind = iota + 32 // ask everyone who holds this name
	List                      // what do you hold?
	Listing                   // I hold these
	Listed                    // and that is all
	Surveyed                  // everyone has answered
	Awaiting                  // these have yet to
)

// Messages of a census. The stamp is the asker's.
const (
	Count        Kind = iota + 48 // to a witness: who holds or awaits this name, now and whenever that changes?
	Counted                       // these
	StopCounting                  // I no longer need to know
	Weigh                         // to the session of the one share: how much do your callers hold?
	Weighed                       // this much
)

var kindNames = map[Kind]string{
	AskReport: "ASK-REPORT", MayHold: "MAY-HOLD", Reported: "REPORTED", RollCall: "ROLL-CALL", Present: "PRESENT",
	Probe: "PROBE", Busy: "BUSY",
	Survey: "SURVEY", List: "LIST", Listing: "LISTING", Listed: "LISTED", Surveyed: "SURVEYED", Awaiting: "AWAITING",
	Count: "COUNT", Counted: "COUNTED", StopCounting: "STOP-COUNTING", Weigh: "WEIGH", Weighed: "WEIGHED",
}

// String returns the name that traces use.
func (k Kind) String() string {
	if name, ok := kindNames[k]; ok {
		return name
	}
	return "CONTROL-" + strconv.Itoa(int(k))
}

// ForHandover reports whether k belongs to a handover.
func (k Kind) ForHandover() bool { return k < Probe }

// ForCensus reports whether k belongs to a census.
func (k Kind) ForCensus() bool { return k >= Count }

// A Message goes from one session to another. Its receiver must not change what it points to.
// These structs are positional on the wire, so only append to their fields.
type Message struct {
	Kind        Kind
	alg.Request `codec:"Request"`
	Holding     *Holding    // with Busy, Survey and List
	Report      *Report     // with Reported
	Shares      []alg.Share // in a census
	Awaited     []string    // with Awaiting: the IDs of nodes
	Listing     *Page       // with Listing
}

// PageSize is about the bytes at which a Page is full. A message must stay short, or on a slow
// link it would hold up heartbeats.
const PageSize = 1024

// A Page is some of one node's holders or waiters.
type Page struct {
	ID      string // of the node, which the entries leave out
	Entries []Entry
}

// An Entry is one call on a Page.
type Entry struct {
	Name    string
	Shared  bool
	Holding Holding
}

// A Report is what a member knows of a silent session from one epoch. It follows a
// MayHold for each name on which the session had a place there.
type Report struct {
	Author alg.Session
	Epoch  uint64
	Last   uint64     // the author's newest view in that epoch
	Seats  []alg.Seat // in that view
	// Next is the first epoch in which the author may grant again, or 0 if it still does.
	Next  uint64
	Names int // how many came before the report

	// Granted is set if the names cover all that the author's seat granted in the epoch,
	// and Carried if they cover the session's earlier locks that the seat coordinates.
	Granted, Carried bool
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
	Size   int // of the semaphore, as this call gives it
}
