package sim

import (
	"slices"
	"strings"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/service/locks"
	"github.com/peerlock/peerlock/internal/service/survey"
)

// A Call is a caller of Lock or of one of its variants.
type Call struct {
	Token             int64 // 0 until it is granted
	Err               error // why it ended, unless by Unlock
	Ended, Wanted     bool
	Started, Acquired time.Duration

	// Decided runs when the call has been granted or has failed, outside any step.
	Decided func()

	request    alg.Request
	call       locks.Call
	proc       *process
	serial     uint64 // of the checker's events, when it started
	superseded bool
	under      []*Call // the holds that it keeps from ending
	deadlocked bool    // it has been on a cycle

	names                []string // all that it asks for, unless it is a semaphore's
	size, weight, rivals int      // of a semaphore's; rivals is the weight of all calls that it has overlapped
	behind               bool     // it began while a caller that may have found no room was waiting
}

// Lock starts a call on a running node.
func (n *Node) Lock(name string) *Call { return n.Call(alg.Request{Name: name}) }

// Call starts a call of any kind on a running node.
func (n *Node) Call(r alg.Request) *Call {
	return n.begin(&Call{names: []string{r.Name}, call: locks.Call{Name: r.Name, Shared: r.Shared, Try: r.Try}})
}

// LockAll starts a call for several names.
func (n *Node) LockAll(names ...string) *Call {
	return n.begin(&Call{
		names: slices.Compact(slices.Sorted(slices.Values(names))),
		call:  locks.Call{Name: strings.Join(names, "+"), Parts: locks.All(names)},
	})
}

// Acquire starts a call for a semaphore.
func (n *Node) Acquire(name string, size, weight int, try bool) *Call {
	return n.begin(&Call{
		size: size, weight: weight,
		call: locks.Call{Name: name, Kind: locks.Semaphore, Try: try, Parts: locks.Permits(size, weight)},
	})
}

func (n *Node) begin(c *Call) *Call {
	w, p := n.w, n.proc
	r := alg.Request{Name: c.call.Name, Shared: c.call.Shared, Try: c.call.Try}
	c.proc, c.Started, c.serial, c.request, c.call.Caller = p, w.now, w.serial, r, c
	p.calls, c.under, w.under = append(p.calls, c), w.under, nil
	w.noteStart(c)
	p.do(func() {
		if w.Log != nil {
			w.logf("%s calls %s", n.ID, w.request(r))
		}
		if !c.Ended {
			p.Service.Lock(&c.call, c.outer()...)
		}
	})
	return c
}

// Revoke has a running node revoke a call's hold by one of its names.
func (n *Node) Revoke(c *Call) {
	w, p, name := n.w, n.proc, c.call.Name
	if c.call.Kind == locks.Plain {
		name = pick(w, c.names...)
	}
	w.revoked[revocation{c.call.Kind, name, c.Token}] = true
	p.do(func() {
		p.Service.Survey(survey.Query{Name: name, Revoke: c.Token}, func([]locks.Holder) { w.checkRevoked(c) })
	})
}

// String names the caller's node.
func (c *Call) String() string { return c.proc.String() }

// Held reports whether the call has the lock, as far as it knows.
func (c *Call) Held() bool { return c.Token != 0 && !c.Ended }

func (c *Call) waiting() bool { return c.Token == 0 && !c.Ended }

// Unlock releases the lock, or gives up the wait.
func (c *Call) Unlock() {
	c.proc.do(func() {
		if w := c.proc.w; !c.Ended && w.Log != nil {
			w.logf("%s unlocks %s", c.proc.node.ID, w.request(c.request))
		}
		c.end(nil)
		c.proc.w.noteUnlock(c)
		c.proc.Service.Unlock(&c.call)
	})
}

func (c *Call) end(err error) {
	if c.Ended {
		return
	}
	c.Ended, c.Err = true, err
	c.proc.calls = slices.DeleteFunc(c.proc.calls, func(other *Call) bool { return other == c })
	c.proc.w.checkEnd(c)
	c.announce()
	if c.Token == 0 {
		c.decide()
	}
}

func (c *Call) decide() {
	c.proc.w.After(0, func() {
		if c.Decided != nil {
			c.Decided()
		}
	})
}

// Granted implements [locks.Caller].
func (c *Call) Granted(token int64) {
	w := c.proc.w
	if w.Log != nil {
		w.logf("%s holds %s with token %d", c.proc.node.ID, w.request(c.request), w.short(token))
	}
	c.Token, c.Acquired = token, w.now
	w.reach(ClaimReused, c.Started == w.now && c.proc.node.Client)
	w.checkGrant(c)
	c.announce()
	c.decide()
}

// Failed implements [locks.Caller].
func (c *Call) Failed(err error) {
	if w := c.proc.w; w.Log != nil {
		w.logf("%s fails %s: %v", c.proc.node.ID, w.request(c.request), err)
	}
	c.proc.w.checkVictim(c, err)
	c.end(err)
}
