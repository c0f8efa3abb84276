package mesh

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/peerlock/peerlock/transport"
)

// A sluggish transport waits before each dial, for as long as delay says. That gets the
// time left to the dial.
type sluggish struct {
	transport.Transport
	delay   func(left time.Duration) time.Duration
	pending atomic.Int64
}

func (s *sluggish) Dial(ctx context.Context, addr string) (net.Conn, error) {
	s.pending.Add(1)
	defer s.pending.Add(-1)
	deadline, _ := ctx.Deadline()
	select {
	case <-time.After(s.delay(time.Until(deadline))):
	case <-ctx.Done():
	}
	if !time.Now().Before(deadline) {
		return nil, context.DeadlineExceeded
	}
	return s.Transport.Dial(ctx, addr)
}

// startSluggish starts incarnation 2, which dials incarnation 1.
func (w world) startSluggish(timeout time.Duration, delay func(time.Duration) time.Duration) (*node, *sluggish) {
	cfg := w.config(2)
	s := &sluggish{Transport: cfg.Transport, delay: delay}
	cfg.Transport, cfg.Timeout, cfg.MinSetup = s, timeout, 2*time.Second
	return start(w.t, cfg, "h1:1"), s
}

func fixed(d time.Duration) func(time.Duration) time.Duration {
	return func(time.Duration) time.Duration { return d }
}

// deadFirstAddress is how long net.Dialer waits for the first of two addresses.
func deadFirstAddress(left time.Duration) time.Duration { return max(left/2, 2*time.Second) }

func TestSlowDialsConnect(t *testing.T) {
	const lookUp = 5100 * time.Millisecond
	for name, c := range map[string]struct {
		delay  func(time.Duration) time.Duration
		within time.Duration
	}{
		"a silent name server": {fixed(lookUp), lookUp},
		"a dead first address": {deadFirstAddress, slowDial / 2},
		"both": {
			func(left time.Duration) time.Duration { return lookUp + deadFirstAddress(left-lookUp) },
			(slowDial + lookUp) / 2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, timeout := range []time.Duration{250 * time.Millisecond, 2500 * time.Millisecond, 5 * time.Second} {
				simulate(t, func(t *testing.T, w world) {
					a := w.start(1)
					b, tr := w.startSluggish(timeout, c.delay)
					pass(c.within)
					equal(t, "connections", len(b.news), 1)
					equal(t, "dials left over", tr.pending.Load(), 0)
					pass(2 * slowDial)
					equal(t, "news at both ends", len(a.news)+len(b.news), 2)
				})
			}
		})
	}
}

// Whether dials were refused or lost, and for however long, the next comes soon.
func TestAPeerThatComesBackIsDialledPromptly(t *testing.T) {
	for _, lost := range []bool{false, true} {
		for _, latency := range []time.Duration{0, time.Second} {
			for away := time.Second; away < slowDial+3*time.Second; away += 330 * time.Millisecond {
				simulate(t, func(t *testing.T, w world) {
					if lost {
						w.Isolate("h1")
					}
					b, tr := w.startSluggish(5*time.Second, fixed(latency))
					pass(away)
					equal(t, "dials under way are few", tr.pending.Load() <= 2+int64(5*time.Second/maxBackoff), true)
					equal(t, "trouble is told", away < 6*time.Second || len(b.troubles) > 0, true)
					w.Heal()
					w.start(1)
					// The end of the longest dial cancels the others, which may cost one more.
					pass(400*time.Millisecond + 10*time.Millisecond + 2*latency)
					equal(t, "connections", len(b.news), 1)
				})
			}
		}
	}
}

// An eager transport completes its dials even once they are cancelled.
type eager struct{ transport.Transport }

func (e eager) Dial(ctx context.Context, addr string) (net.Conn, error) {
	time.Sleep(2*maxBackoff + time.Millisecond)
	return e.Transport.Dial(context.WithoutCancel(ctx), addr)
}

func TestSurplusStreamsAreClosedUnused(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a, cfg := w.start(1), w.config(2)
		cfg.Transport = eager{cfg.Transport}
		start(t, cfg, "h1:1")
		pass(4*maxBackoff + time.Millisecond) // the third dial has just ended
		equal(t, "news", len(a.news), 1)
		equal(t, "one stream is open", a.limiter.slots.TryAcquire(maxConnections-1), true)
	})
}
