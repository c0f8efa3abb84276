package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/service"
)

// A Call is which of peerlock's calls a job makes. The zero value is the system's plain lock.
type Call struct {
	Kind   callKind
	Size   int // a semaphore's permits, or the names that LockAll takes or Holders must find
	Weight int // the permits to take
}

type callKind int

const (
	callLock callKind = iota
	callRLock
	callLockAll
	callAcquire
	callOnce
	callLead
	callHolders
)

// calls returns a workload in which some callers make one kind of call, for a name or for new ones.
func calls(kind callKind, callers int, name string) func(*cluster, int) row {
	return func(c *cluster, size int) row {
		c.start(3)
		job := Job{Callers: callers, Name: name, Call: Call{kind, size, 1}, Shared: kind == callRLock}
		return c.measure(job).row()
	}
}

// lastPermit is a semaphore's worst case, since every caller must search for the one that is free.
func lastPermit(c *cluster, size int) row {
	const name = "name"
	c.start(3)
	c.drive(Job{Callers: 1, Count: 1, Name: name, Keep: true, Call: Call{callAcquire, size, size - 1}})
	return c.measure(Job{Callers: 3, Name: name, Call: Call{callAcquire, size, 1}}).row()
}

func farLockAll(c *cluster, names int) row {
	c.startFarApart()
	return c.inRoundTrips(c.measure(Job{Callers: 1, Call: Call{Kind: callLockAll, Size: names}}))
}

func farLastPermit(c *cluster, size int) row {
	const name = "name"
	c.startFarApart()
	allButOne := Job{Callers: 1, Count: 1, Name: name, Keep: true, Call: Call{callAcquire, size, size - 1}}
	call[Tally](c, c.callers[1], "Run", allButOne)
	return c.inRoundTrips(c.measure(Job{Callers: 1, Name: name, Call: Call{callAcquire, size, 1}}))
}

func farPermits(c *cluster, _ int) row {
	const callers = 64
	c.startFarApart()
	c.callers = c.callers[:1]
	return c.measure(Job{Callers: callers, Name: "name", Call: Call{callAcquire, 2 * callers, 1}, Shared: true}).row()
}

func listHolders(c *cluster, locks int) row {
	c.start(3)
	c.drive(Job{Callers: bulkCallers(locks), Count: locks, Keep: true})
	c.sleep(service.VoteLinger) // so that storing the last votes does not count
	return c.measure(Job{Callers: 1, Call: Call{Kind: callHolders, Size: locks}}).row()
}

// A callLocker makes a call other than Lock look like one.
type callLocker struct {
	Call
	node    *peerlock.Node
	release func() error
}

func (l *callLocker) lock(name string) (token int64, err error) {
	var held *peerlock.Lock
	switch l.Kind {
	case callOnce:
		return l.once(name)
	case callLead:
		return l.lead(name)
	case callHolders:
		return 0, l.holders()
	case callRLock:
		held, err = l.node.RLock(forever, name)
	case callLockAll:
		names := make([]string, max(l.Size, 2))
		for i := range names {
			names[i] = name + "/" + strconv.Itoa(i)
		}
		held, err = l.node.LockAll(forever, names...)
	default:
		held, err = l.node.Semaphore(name, l.Size).Acquire(forever, l.Weight)
	}
	if err != nil {
		return 0, err
	}
	l.release = held.Unlock
	return held.Token(), nil
}

func (l *callLocker) unlock() error { return l.release() }

func (l *callLocker) holders() error {
	l.release = func() error { return nil }
	all, err := l.node.Holders(forever, "")
	if err == nil && len(all) != l.Size {
		err = fmt.Errorf("%d locks are listed, of %d", len(all), l.Size)
	}
	return err
}

// once returns when the run has been recorded, which leaves nothing to release.
func (l *callLocker) once(name string) (token int64, err error) {
	ran, err := l.node.Once(forever, name, time.Now().UnixNano(), func(_ context.Context, t int64) error {
		token = t
		return nil
	})
	if err == nil && !ran {
		err = errors.New("a new number was skipped")
	}
	l.release = func() error { return nil }
	return token, err
}

func (l *callLocker) lead(name string) (term int64, err error) {
	began, resign, ended := make(chan int64), make(chan struct{}), make(chan error, 1)
	go func() {
		ended <- l.node.Role(name).Lead(forever, func(_ context.Context, term int64) error {
			select {
			case began <- term:
				<-resign
				return nil
			case <-resign: // it stands again, so its first term was lost
				return peerlock.ErrLost
			}
		})
	}()
	l.release = func() error {
		close(resign)
		return <-ended
	}
	select {
	case term = <-began:
	case err = <-ended:
	}
	return term, err
}
