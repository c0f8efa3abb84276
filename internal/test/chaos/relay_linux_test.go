package chaos

import (
	"context"
	"math/rand/v2"
	"net"
	"net/url"
	"sync/atomic"
	"testing"
	"time"
)

type relayState int32

const (
	passing       relayState = iota
	slow                     // each read waits for up to a tenth of the TTL
	silent                   // bytes wait until the fault ends, and then arrive late
	refusing                 // connections are closed
	losingAnswers            // requests arrive, and a third of the answers close the connection instead
)

// A relay is one host's way to PostgreSQL, which a namespace has no other link to.
type relay struct {
	url   string // in place of the server's own
	state atomic.Int32
}

func newRelay(t *testing.T, h *host, server string) (*relay, error) {
	u, err := url.Parse(server)
	if err != nil {
		return nil, err
	}
	var l net.Listener
	if err := h.do(func() (err error) {
		l, err = net.Listen("tcp", "127.0.0.1:0")
		return err
	}); err != nil {
		return nil, err
	}
	t.Cleanup(func() { l.Close() })
	r, target := &relay{}, u.Host
	u.Host = l.Addr().String()
	r.url = u.String()
	go func() {
		for {
			near, err := l.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				near.Close()
				continue
			}
			go r.copy(t.Context(), far, near, false)
			go r.copy(t.Context(), near, far, true)
		}
	}()
	return r, nil
}

func (r *relay) set(s relayState)     { r.state.Store(int32(s)) }
func (r *relay) is(s relayState) bool { return r.state.Load() == int32(s) }

func (r *relay) copy(ctx context.Context, to, from net.Conn, answers bool) {
	defer to.Close()
	for buf := make([]byte, 32<<10); ; {
		n, err := from.Read(buf)
		for r.is(silent) && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		if r.is(slow) {
			time.Sleep(rand.N(ttl / 10))
		}
		if err != nil || r.is(refusing) || answers && r.is(losingAnswers) && rand.N(3) == 0 {
			return
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}
