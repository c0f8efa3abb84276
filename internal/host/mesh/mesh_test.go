package mesh

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestFramesGoBothWays(t *testing.T) {
	overEach(t, func(t *testing.T, config func(uint64) Config) {
		for _, secret := range []string{"", "shared"} {
			member := start(t, secure(config(1), secret))
			cfg := secure(config(2), secret)
			cfg.Listen = ""
			client := start(t, cfg, member.addr())
			equal(t, "dial", <-client.troubles, nil)
			equal(t, "client", <-client.news, "up 1")
			equal(t, "member", <-member.news, "up 2")

			client.Send(nil, 1, nil)
			client.Send(nil, 1, make([]byte, MaxFrame+1))
			client.Send(nil, 9, []byte("to nobody"))
			client.SendTo("nowhere:1", []byte("to nobody"))
			for _, size := range []int{1, minBuffer, maxRead + 1, MaxFrame} {
				frame := []byte(strings.Repeat("x", size))
				want := string(frame)
				client.SendTo(member.addr(), frame)
				member.Send(nil, 2, frame)
				clear(frame)
				equal(t, "intact", <-member.frames == "2:"+want && <-client.frames == "1:"+want, true)
			}
			for i := range 1000 {
				client.Send(nil, 1, fmt.Append(nil, i))
			}
			for i := range 1000 {
				equal(t, "frame", <-member.frames, fmt.Sprint("2:", i))
			}
			equal(t, "Close", client.Close(), nil)
			equal(t, "member", <-member.news, "down 2")
		}
	})
}

func TestDiallingOneself(t *testing.T) {
	overEach(t, func(t *testing.T, config func(uint64) Config) {
		n := start(t, config(1))
		n.Keep([]string{n.addr(), n.addr()})
		equal(t, "dial", <-n.troubles, nil)
		n.SendTo(n.addr(), []byte("by address"))
		equal(t, "frame", <-n.frames, "1:by address")
		n.Send(nil, 1, []byte("by incarnation"))
		equal(t, "frame", <-n.frames, "1:by incarnation")
	})
}

func TestMismatchedSecurityIsNamedAtBothEnds(t *testing.T) {
	const differs, plainPeer, securedPeer = "secret or certificate differs", "the peer does not", "this node does not"
	overEach(t, func(t *testing.T, config func(uint64) Config) {
		for _, c := range []struct{ dialer, listener, dialerSees, listenerSees string }{
			{"one", "other", differs, differs},
			{"one", "", plainPeer, securedPeer},
			{"", "one", securedPeer, plainPeer},
		} {
			listener := start(t, secure(config(1), c.listener))
			dialer := start(t, secure(config(2), c.dialer), listener.addr())
			wantError(t, <-dialer.troubles, ErrAuth, c.dialerSees)
			wantError(t, <-listener.refusals, ErrAuth, c.listenerSees)
			equal(t, "Close", dialer.Close(), nil)
			equal(t, "connections", len(dialer.news)+len(listener.news), 0)
		}
	})
}

func wantError(t *testing.T, got, want error, text string) {
	t.Helper()
	if !errors.Is(got, want) || !strings.Contains(got.Error(), text) {
		t.Errorf("got %v, want %v with %q", got, want, text)
	}
}

func TestNewRefusesBadConfig(t *testing.T) {
	overEach(t, func(t *testing.T, config func(uint64) Config) {
		taken, long := config(2), config(3)
		taken.Listen = newNode(t, config(1)).addr()
		long.ID = strings.Repeat("x", maxID+1)
		for _, cfg := range []Config{taken, long} {
			_, err := New(cfg)
			equal(t, "refused", err != nil, true)
		}
	})
}

func TestQueuedFramesLeaveFirst(t *testing.T) {
	for name, end := range map[string]func(*node){
		"Keep":  func(n *node) { n.Keep(nil) },
		"Close": func(n *node) { _ = n.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w world) {
				a, b := w.start(1), w.start(2, "h1:1")
				b.Send(nil, 1, make([]byte, MaxFrame))
				b.Send(nil, 1, []byte("goodbye"))
				end(b)
				pass(10 * timeout)
				<-a.frames
				equal(t, "last frame", <-a.frames, "2:goodbye")
				equal(t, "news", <-a.news+", "+<-a.news, "up 2, down 2")
				equal(t, "dials", len(b.troubles), 1)
			})
		})
	}
}

func TestKeepAlivesSuitThePeerAndOnlyFillSilence(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		hasty := secure(w.config(1), "shared")
		hasty.Timeout = timeout / 10
		a, b := start(t, hasty), start(t, secure(w.config(2), "shared"), "h1:1")
		pass(10*timeout + time.Millisecond)
		equal(t, "news", len(a.news)+len(b.news), 2)
		equal(t, "frames delivered", len(a.frames)+len(b.frames), 0)
		idle, idleBytes := a.Traffic()
		equal(t, "keep-alives", idle, 40)

		for range 50 {
			a.Send(nil, 2, []byte("x"))
			pass(timeout / 5)
		}
		frames, bytes := a.Traffic()
		equal(t, "frames sent", frames-idle, 50)
		equal(t, "bytes sent", bytes-idleBytes, 50*(headerSize+1))
	})
}

func TestSilenceEndsAConnectionAndHealingRestoresIt(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a, b := w.start(1), w.start(2, "h1:1")
		<-a.news
		<-b.news
		w.Cut("h2", "h1")
		pass(timeout - 1)
		equal(t, "early news", len(a.news), 0)
		pass(timeout / 4)
		equal(t, "news", len(a.news)+len(b.news), 2)
		equal(t, "news", <-a.news+", "+<-b.news, "down 2, down 1")
		pass(5 * timeout)
		w.Heal()
		pass(timeout + timeout/4)
		b.SendTo("h1:1", []byte("back"))
		equal(t, "frame", <-a.frames, "2:back")
	})
}

func TestBackOffAndPromptRedial(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a := w.start(1, "h2:1")
		pass(10 * time.Millisecond)
		equal(t, "dials at first", len(a.troubles), 2)
		pass(10 * timeout)
		if n := len(a.troubles); n < 40 || n > 90 {
			t.Errorf("%d dials in ten timeouts, want 4 to 8 in each", n)
		}
		b := w.start(2, "h1:1")
		equal(t, "connections with no time passed", len(b.news), 2)
	})
}

func TestBothEndsSendOnTheSameConnection(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		for incarnation := uint64(10); incarnation < 50; incarnation += 2 {
			a, b := w.start(incarnation), w.start(incarnation+1)
			go a.Keep([]string{b.addr()})
			b.Keep([]string{a.addr()})
			synctest.Wait()
			dialled := func(n *node, to uint64) bool {
				n.mu.RLock()
				defer n.mu.RUnlock()
				equal(t, "connections", len(n.peers[to].conns), 2)
				return n.peers[to].conns[0].dialer != nil
			}
			equal(t, "one's dialled is the other's accepted", dialled(a, incarnation+1), !dialled(b, incarnation))
		}
	})
}

func TestFreshConnectionDisplacesADeadOne(t *testing.T) {
	for _, runs := range [][2]uint64{{1, 2}, {2, 1}} {
		simulate(t, func(t *testing.T, w world) {
			a := w.start(runs[0])
			b := w.start(runs[1], a.addr())
			exchange := func() int {
				a.Send(nil, runs[1], []byte("x"))
				b.Send(nil, runs[0], []byte("x"))
				synctest.Wait()
				return len(a.frames) + len(b.frames)
			}
			w.Isolate("h1")
			equal(t, "frames while cut", exchange(), 0)
			w.Heal()
			a.Keep([]string{b.addr()})
			synctest.Wait()
			equal(t, "frames", exchange(), 2)
			pass(3 * timeout)
			for len(a.news) > 0 {
				equal(t, "news", <-a.news, fmt.Sprint("up ", runs[1]))
			}
		})
	}
}

// A slowDown is a Handler whose Down takes its time.
type slowDown struct{ *node }

func (s slowDown) Down(incarnation uint64) {
	time.Sleep(timeout / 2)
	s.node.Down(incarnation)
}

func TestUpNeverOvertakesDown(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a := newNode(t, w.config(1))
		a.cfg.Handler = slowDown{a}
		a.Start()
		b := w.start(2, "h1:1")
		b.Keep(nil)
		synctest.Wait()
		b.Keep([]string{"h1:1"})
		equal(t, "news", <-a.news+", "+<-a.news+", "+<-a.news, "up 2, down 2, up 2")
		pass(timeout)
		a.Send(nil, 2, []byte("x"))
		equal(t, "frame", <-b.frames, "1:x")
	})
}

func TestStuckPeerDelaysNobody(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a, b := w.start(1), w.start(2, "h1:1")
		w.call(hello{incarnation: 3, timeout: timeout}.encode())
		began := time.Now()
		for range 20 {
			a.Send(nil, 3, make([]byte, 1<<20))
			synctest.Wait()
		}
		equal(t, "queued", len(a.peers[3].conns[0].out.queue), 7*(headerSize+1<<20))
		a.Send(nil, 2, []byte("x"))
		equal(t, "frame", <-b.frames, "1:x")
		equal(t, "Close", a.Close(), nil)
		equal(t, "time taken", time.Since(began), flushTime)
		equal(t, "peers remembered", len(a.peers), 0)
	})
}

func TestQueueShrinks(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a := w.start(1)
		w.start(2, "h1:1")
		for range 2 {
			a.Send(nil, 2, make([]byte, 1<<20))
			synctest.Wait()
		}
		for range 10 {
			a.Send(nil, 2, []byte("ping"))
			pass(timeout / 10)
		}
		out := a.peers[2].conns[0].out
		out.mu.Lock()
		defer out.mu.Unlock()
		equal(t, "small", cap(out.queue)+cap(out.spare) <= 2*minBuffer, true)
	})
}
