package sim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/service/locks"
	"github.com/peerlock/peerlock/internal/test/exclusion"
)

// holds is what the checker remembers about calls.
type holds struct {
	names      map[string]*history
	semaphores map[string]*semaphore
	revoked    map[revocation]bool
	ousted     []*Call // by a revocation
	roleTerms  map[roleTerm]*process
	shardKeys  keyTokens
	under      []*Call // of the next call to start
}

func newHolds() holds {
	return holds{
		names: make(map[string]*history), semaphores: make(map[string]*semaphore),
		revoked: make(map[revocation]bool), roleTerms: make(map[roleTerm]*process),
	}
}

type revocation struct {
	kind  locks.Kind
	name  string
	token int64
}

type history struct {
	exclusion.Checker[*Call]
	obstacles [2]obstacles // to TryLock, and to TryRLock
	record    record       // of Once
}

// obstacles are the calls that may make a try fail.
type obstacles struct {
	calls   []*Call
	lastEnd uint64
}

type semaphore struct {
	calls    []*Call // holding, waiting, or ended and not yet unlocked
	smallest int     // of the sizes named
	token    int64
}

func (k *checker) history(name string) *history {
	if k.names[name] == nil {
		k.names[name] = &history{Checker: exclusion.Checker[*Call]{Excused: k.pausedPastItsLease}}
	}
	return k.names[name]
}

func (o *obstacles) add(c *Call, obstructs bool) {
	if obstructs && !slices.Contains(o.calls, c) {
		o.calls = append(o.calls, c)
	}
}

// noteStart counts as obstacles a writer that waits, and a LockAll, which keeps what it has.
func (k *checker) noteStart(c *Call) {
	for _, name := range c.names {
		h := k.history(name)
		h.obstacles[0].add(c, c.call.Parts != nil)
		h.obstacles[1].add(c, !c.call.Shared && !c.call.Try)
	}
	if c.weight == 0 {
		return
	}
	s := k.semaphores[c.call.Name]
	if s == nil {
		s = &semaphore{smallest: c.size}
		k.semaphores[c.call.Name] = s
	}
	s.smallest = min(s.smallest, c.size)
	for _, other := range s.calls {
		c.behind = c.behind || other.Token == 0 && !other.call.Try && other.rivals+other.weight > s.smallest
		other.rivals, c.rivals = other.rivals+c.weight, c.rivals+other.weight
	}
	s.calls = append(s.calls, c)
}

// checkGrant checks promises 1, 2 and 3.
func (k *checker) checkGrant(c *Call) {
	k.Grants++
	if c.Token != int64(float64(c.Token)) {
		k.failf("the token %d is not exact in a float64", c.Token)
	}
	if c.Ended {
		k.failf("ghost: %s was granted %q after its call had ended", c.proc.node.ID, c.call.Name)
	}
	k.reach(SeveralNames, len(c.names) > 1)
	for _, name := range c.names {
		h, shared := k.history(name), c.call.Shared
		k.reach(SharedHold, shared && len(h.Open()) > 0 && h.Open()[0].Shared)
		h.obstacles[0].add(c, true)
		h.obstacles[1].add(c, !shared)
		if err := h.Grant(exclusion.Hold[*Call]{Holder: c, Shared: shared, Token: c.Token}); err != nil {
			k.breach(fmt.Errorf("%q: %w", name, err))
		}
	}
	if c.weight > 0 {
		k.checkPermits(c, k.semaphores[c.call.Name])
	}
}

func (k *checker) checkPermits(c *Call, s *semaphore) {
	inUse := 0
	for _, other := range s.calls {
		if other.Held() && (other.proc.leased() || !other.proc.paused()) {
			inUse += other.weight
		}
	}
	k.reach(SemaphoreFull, inUse == c.size && inUse > c.weight)
	if inUse > c.size {
		k.breach(fmt.Errorf("%d permits of %q are in use, and the last caller named %d", inUse, c.call.Name, c.size))
	}
	if c.Token <= s.token {
		k.breach(fmt.Errorf("the semaphore %q: %w", c.call.Name, exclusion.ErrToken))
	}
	s.token = max(s.token, c.Token)
}

// pausedPastItsLease is the only excuse for a holder that has not heard of its loss.
func (k *checker) pausedPastItsLease(c *Call) bool {
	c.superseded = !c.proc.leased() && c.proc.paused()
	k.reach(PausedHolder, c.superseded)
	return c.superseded
}

// checkEnd checks promises 4 and 7.
func (k *checker) checkEnd(c *Call) {
	for _, name := range c.names {
		k.history(name).Release(c)
	}
	revoked := errors.Is(c.Err, errs.ErrRevoked)
	stillInTheWay := c.Token != 0 && c.proc.alive() && (revoked || errors.Is(c.Err, errs.ErrClosed))
	if !stillInTheWay {
		k.noteUnlock(c)
	}
	asked := func(name string) bool { return k.revoked[revocation{c.call.Kind, name, c.Token}] }
	switch n := c.proc.node; {
	case revoked && c.Token != 0:
		k.reach(Revoked, true)
		k.ousted = append(k.ousted, c)
		if !asked(c.call.Name) && !slices.ContainsFunc(c.names, asked) {
			k.failf("%s lost %q to a revocation of something else", n.ID, c.call.Name)
		}
	case errors.Is(c.Err, errs.ErrLost) && !revoked:
		k.reach(LostLock, true)
		if k.mayLose != nil && !k.mayLose(n) || k.contact.keptMajority(c.proc) {
			k.failf("%s lost %q although it reached a majority", n.ID, c.call.Name)
		}
	case errors.Is(c.Err, errs.ErrLocked) && !k.obstructed(c):
		k.breach(fmt.Errorf("a try on %s says that %q was held, and it was not", n.ID, c.call.Name))
	}
}

func (k *checker) obstructed(try *Call) bool {
	if try.weight > 0 {
		return try.behind || try.rivals+try.weight > k.semaphores[try.call.Name].smallest
	}
	o := &k.history(try.call.Name).obstacles[0]
	if try.call.Shared {
		o = &k.history(try.call.Name).obstacles[1]
	}
	return len(o.calls) > 0 || o.lastEnd > try.serial
}

func (k *checker) noteUnlock(c *Call) {
	for _, name := range c.names {
		for i := range 2 {
			o := &k.history(name).obstacles[i]
			if at := slices.Index(o.calls, c); at >= 0 {
				k.serial++
				o.calls, o.lastEnd = slices.Delete(o.calls, at, at+1), k.serial
			}
		}
	}
	if s := k.semaphores[c.call.Name]; c.weight > 0 {
		s.calls = slices.DeleteFunc(s.calls, func(other *Call) bool { return other == c })
	}
}

// checkRevoked follows the return of a revocation.
func (k *checker) checkRevoked(c *Call) {
	if c.Held() && c.proc.leased() && !k.historyLost {
		k.failf("%s holds %q after it was revoked", c.proc.node.ID, c.call.Name)
	}
}
