package errs

import "errors"

// A Problem is what keeps a node from taking locks: a text for people, and a cause for programs.
// The zero value is none.
type Problem struct {
	Cause Cause
	Text  string
}

func (p Problem) Error() string { return p.Text }

// A Cause is a kind of problem on which a program may act. The values are part of the wire format.
type Cause uint8

// The causes.
const (
	OtherCause     Cause = iota
	IDInUse              // another client that is running has this one's ID
	NamesakeSilent       // one that had it has gone silent, and its lease has yet to end
	LeasesMayStand       // the members answer, and only wait out the leases from before their start
	MemberAbsent         // a founding waits for a member, whose removal would let it go ahead
	NotTrusted           // a member and this node don't accept each other's secret or certificate
)

// ProblemIn returns the Problem that err wraps, if any.
func ProblemIn(err error) (p Problem) {
	errors.As(err, &p)
	return p
}
