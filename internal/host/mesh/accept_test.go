package mesh

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

// hungUp reports whether the other end has closed c.
func hungUp(c net.Conn) bool {
	_ = c.SetReadDeadline(time.Now().Add(1))
	_, err := io.Copy(io.Discard, c)
	return !errors.Is(err, os.ErrDeadlineExceeded)
}

func TestStrangersAreDroppedQuietly(t *testing.T) {
	for _, secret := range []string{"", "shared"} {
		simulate(t, func(t *testing.T, w world) {
			a := start(t, secure(w.config(1), secret))
			idle := w.call(nil)
			equal(t, "HTTP probe dropped", hungUp(w.call([]byte("GET /healthz HTTP/1.1\r\n\r\n"))), true)
			equal(t, "port scan", w.call(nil).Close(), nil)
			pass(timeout)
			equal(t, "idle caller dropped", hungUp(idle), true)
			equal(t, "told", len(a.refusals)+len(a.news), 0)
			equal(t, "all slots free", a.limiter.slots.TryAcquire(maxConnections), true)
		})
	}
}

func TestOversizedFrameEndsTheConnection(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		w.start(1)
		equal(t, "dropped", hungUp(w.call(append(hello{incarnation: 2}.encode(), 0, 0x40, 0, 1))), true)
	})
}

func TestOtherVersionIsRefusedByNameButRarely(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a := w.start(1)
		future := []byte("peerlock\x00\x07\x04\x02b\n\x1b[??")
		for range 150 {
			reply := must(readHello(w.call(future)))
			equal(t, "reply's ID", reply.id, "node1")
			pass(refusalGap / 100)
		}
		equal(t, "refusals told", len(a.refusals), 2)
		wantError(t, <-a.refusals, ErrVersion, `peer "b\n\x1b[" speaks version 7 and this node version 3`)
	})
}

func TestIdleStrangersLockNobodyOut(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a := w.start(1)
		oldest, next := w.call(nil), w.call(nil)
		for range maxHandshakes - 2 {
			w.call(nil)
		}
		equal(t, "dial", <-w.start(2, "h1:1").troubles, nil)
		equal(t, "news", <-a.news, "up 2")
		equal(t, "oldest evicted", hungUp(oldest), true)
		equal(t, "next evicted", hungUp(next), false)
	})
}

func TestConnectionLimit(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a := newNode(t, w.config(1))
		equal(t, "all slots but one taken", a.limiter.slots.TryAcquire(maxConnections-1), true)
		a.Start()
		w.call(nil)
		b, c := w.start(2, "h1:1"), w.start(3, "h1:1")
		equal(t, "first dial", <-b.troubles, nil)
		equal(t, "second dial refused", <-c.troubles != nil, true)
		equal(t, "limit told", strings.Contains((<-a.refusals).Error(), "at most 16384 connections"), true)
		b.Keep(nil)
		equal(t, "once there is room", <-c.news, "up 1")
	})
}

// An exhausted listener is out of file descriptors for its first calls.
type exhausted struct {
	net.Listener
	failures int
}

func (e *exhausted) Accept() (net.Conn, error) {
	e.failures--
	if e.failures >= 0 {
		return nil, syscall.EMFILE
	}
	return e.Listener.Accept()
}

func TestAcceptErrorsBackOff(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a := newNode(t, w.config(1))
		a.listener = &exhausted{a.listener, 20}
		began := time.Now()
		a.Start()
		equal(t, "news", <-w.start(2, "h1:1").news, "up 1")
		equal(t, "backed off", time.Since(began) > timeout, true)
		equal(t, "refusals told", len(a.refusals), 1)
		wantError(t, <-a.refusals, syscall.EMFILE, "cannot accept")
	})
}
