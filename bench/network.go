package main

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/peerlock/peerlock/store"
	"golang.org/x/sys/unix"
)

// What a data centre's network and disks add to those of this machine.
const (
	networkTrip = time.Millisecond
	networkSync = 2 * time.Millisecond
)

func overNetwork(c *cluster, _ int) row {
	c.startFarApart()
	return c.inRoundTrips(c.measure(Job{Callers: 1}))
}

// startFarApart starts the system as if its processes were on machines of their own.
func (c *cluster) startFarApart() {
	c.oneWay, c.spec.SyncDelay = networkTrip/2, networkSync
	c.start(3)
}

// inRoundTrips counts waits in the round trips that a bare echo takes through the same
// kind of proxy, since the proxy's own work comes on top of its delay. It replaces the callers.
func (c *cluster) inRoundTrips(m measurement) row {
	startEcho(c, 0)
	c.spec.System, c.callers = echo.name, c.spawn(1)
	c.connect(c.callers...)
	trip := c.drive(Job{Callers: 1, Duration: c.duration / 5}).waits()[0].value
	return slices.Concat(row{{colTrips, m.waits()[0].value / trip}, {colTrip, trip}}, m.row())
}

// route returns the address at which others reach a server that listens on addr. If the
// run has a network delay, that is a proxy's: not every kernel has netem, and it needs root.
func (c *cluster) route(addr string) string {
	if c.oneWay == 0 {
		return addr
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		c.cancel(err)
		return addr
	}
	context.AfterFunc(c.ctx, func() { _ = l.Close() })
	go func() {
		for {
			near, err := l.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", addr)
			if err != nil { // the server is still starting, and its caller will try again
				_ = near.Close()
				continue
			}
			go func() { c.ok(copyLate(far, near, c.oneWay)) }()
			go func() { c.ok(copyLate(near, far, c.oneWay)) }()
		}
	}()
	return l.Addr().String()
}

// copyLate writes each read of src to dst after a delay, while it goes on reading, and
// closes dst when src ends. A broken connection is no error.
func copyLate(dst io.WriteCloser, src io.Reader, delay time.Duration) error {
	defer dst.Close()
	// In an idle process Go's own timers fire only on whole milliseconds.
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return err
	}
	timer := os.NewFile(uintptr(fd), "timer")
	defer timer.Close()

	type segment struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan segment, 1024)
	go func() {
		defer close(inFlight)
		for buf := make([]byte, 32<<10); ; {
			n, err := src.Read(buf)
			if err != nil {
				return
			}
			inFlight <- segment{bytes.Clone(buf[:n]), time.Now().Add(delay)}
		}
	}()
	var expirations [8]byte
	for s := range inFlight {
		if wait := time.Until(s.due); wait > 0 {
			expiry := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(wait))}
			if err := unix.TimerfdSettime(fd, 0, &expiry, nil); err != nil {
				return err
			}
			if _, err := timer.Read(expirations[:]); err != nil {
				return err
			}
		}
		_, _ = dst.Write(s.data) // the other direction notices, and closes src
	}
	return nil
}

// A slowStore is a bbolt file on a disk whose syncs take longer.
type slowStore struct {
	*store.Bolt
	syncDelay time.Duration
}

func (s slowStore) Commit(changes []store.Record) error {
	time.Sleep(syncsPerCommit * s.syncDelay)
	return s.Bolt.Commit(changes)
}
