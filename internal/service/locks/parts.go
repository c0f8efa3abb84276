package locks

import (
	"errors"

	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/errs"
)

// MaxParts is the most names in one call, and the largest size of a semaphore. All the
// parts of a call may start or end in one step.
const MaxParts = 10_000

// A plan takes the locks that make up one call.
type plan interface {
	// begin starts the first parts. It is called again if the session ends during the wait.
	begin(ps *Parts)

	// decided follows the grant of a part, or its refusal if it was a try. In the end it
	// calls grant or fail.
	decided(ps *Parts, p *part)

	// review follows [Parts.stir].
	review(ps *Parts)

	// stop follows the end of the wait, or of its session.
	stop()
}

// Parts is a call that is made of plain ones, so that it needs nothing from the algorithms.
// It holds only while all the parts that it has kept do.
type Parts struct {
	plan  plan
	table *Table
	call  *Call

	open    compact.List[*part]
	decided []*part // since the plan last ran
	state   partsState
	due     bool // it is in table.due
	stirred bool // the plan has news that no part brings
}

type partsState uint8

const (
	unstarted partsState = iota // the plan has to begin, or to begin again under a new session
	waiting
	holding
	failed // the caller has heard, and the parts have yet to be released
	ended
)

// A part is one of the locks that a plan has asked for.
type part struct {
	Call
	of    *Parts
	among compact.Element[*part]
}

// Granted implements [Caller].
func (p *part) Granted(int64) { p.of.note(p) }

// Failed implements [Caller]. A holder must hear at once, and all else can wait for Work.
func (p *part) Failed(err error) {
	switch ps := p.of; {
	case ps.state == holding:
		if p.queue == nil { // if not, it keeps others out until it is unlocked
			ps.end()
		}
		ps.call.Caller.Failed(err)
	case ps.state >= failed:
	case errors.Is(err, errs.ErrLocked):
		ps.note(p)
	case errors.Is(err, errs.ErrLost):
		ps.state = unstarted
		ps.schedule()
	default:
		ps.fail(err)
	}
}

func (ps *Parts) start(t *Table, c *Call) {
	ps.table, ps.call = t, c
	t.calls.addWaitingParts(c, 1)
	*t.unfinished.Add(ps) = ps
	if c.Kind == Semaphore {
		*t.semaphores.Add(ps) = c
	}
	ps.schedule()
}

func (t *Table) runParts() {
	for i := 0; i < len(t.due); i++ {
		t.due[i].run()
	}
	t.due = emptied(t.due)
}

func (ps *Parts) note(p *part) {
	ps.decided = append(ps.decided, p)
	ps.schedule()
}

// stir has the plan review its wait.
func (ps *Parts) stir() {
	ps.stirred = true
	ps.schedule()
}

func (ps *Parts) schedule() {
	if !ps.due {
		ps.due, ps.table.due = true, append(ps.table.due, ps)
	}
}

// run lets the plan act on all that has happened.
func (ps *Parts) run() {
	for again := true; again; {
		switch {
		case ps.state == unstarted:
			ps.plan.stop()
			ps.dropAll()
			ps.state, ps.decided = waiting, nil
			ps.plan.begin(ps)
		case ps.state == waiting && len(ps.decided) > 0:
			p := ps.decided[0]
			ps.decided = ps.decided[1:]
			if ps.open.Has(&p.among) {
				ps.plan.decided(ps, p)
			}
		case ps.state == waiting && ps.stirred:
			ps.stirred = false
			ps.plan.review(ps)
		case ps.state == failed:
			ps.dropAll()
			ps.state = ended
		default:
			again = false
		}
	}
	ps.decided, ps.due = nil, false
}

// add starts a part.
func (ps *Parts) add(c Call) *part {
	p := ps.newPart(c)
	ps.table.Lock(&p.Call)
	return p
}

func (ps *Parts) newPart(c Call) *part {
	p := &part{Call: c, of: ps}
	p.Caller, p.Label, p.among.Value = p, ps.call.Label, p
	ps.open.Push(&p.among)
	return p
}

// drop releases a part, or withdraws it.
func (ps *Parts) drop(p *part) {
	p.among.Remove()
	ps.table.Unlock(&p.Call)
}

func (ps *Parts) dropAll() {
	for ps.open.Len() > 0 {
		ps.drop(ps.open.Front())
	}
}

// grant keeps the given parts under one token, and releases the rest.
func (ps *Parts) grant(keep []*part, token int64) {
	c, t := ps.call, ps.table
	c.clock, c.at = token, t.now
	for _, p := range keep {
		p.clock = c.clock
		ps.open.Push(&p.among)
	}
	for ps.open.Len() > len(keep) {
		ps.drop(ps.open.Front())
	}
	ps.plan.stop()
	ps.state = holding
	t.calls.addWaitingParts(c, -1)
	t.calls.held++
	t.unfinished.Delete(ps)
	c.Caller.Granted(c.clock)
}

// fail ends the wait.
func (ps *Parts) fail(err error) {
	if ps.state < holding {
		ps.end()
		ps.call.Caller.Failed(err)
	}
}

// end stops counting the call. Its parts are released when it next runs.
func (ps *Parts) end() {
	switch t := ps.table; ps.state {
	case failed, ended:
		return
	case holding:
		t.calls.held--
	default:
		t.calls.addWaitingParts(ps.call, -1)
	}
	ps.plan.stop()
	ps.table.unfinished.Delete(ps)
	ps.table.semaphores.Delete(ps)
	ps.state = failed
	ps.schedule()
}
