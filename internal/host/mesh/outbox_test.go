package mesh

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/peerlock/peerlock/transport"
)

// A stalled is a Handler that takes no frames until it is let go.
type stalled struct {
	*node
	letGo chan struct{}
}

func (s *stalled) Frames(from uint64, frames [][]byte) {
	<-s.letGo
	s.node.Frames(from, frames)
}

// The frames are more than the sockets hold, so Send would hang if it waited.
func TestSendNeverWaitsAndKeepsOrder(t *testing.T) {
	for name, word := range map[string]string{"plain": "", "tls": "word"} {
		t.Run(name, func(t *testing.T) {
			config := func(incarnation uint64) Config {
				cfg := Config{
					Transport: transport.TCP{}, Listen: anyPort, Incarnation: incarnation, Timeout: time.Minute,
				}
				return secure(cfg, word)
			}
			cfg, slow := config(1), &stalled{letGo: make(chan struct{})}
			cfg.Handler = slow
			slow.node = newNode(t, cfg)
			slow.Start()
			sender := start(t, config(2), slow.addr())
			equal(t, "news", <-sender.news, "up 1")

			const frames = 2000
			frame := func(i int) []byte {
				return append(bytes.Repeat([]byte{byte(i)}, maxQueue/frames-16), fmt.Sprint(i)...)
			}
			for i := range frames {
				sender.Send(1, frame(i))
			}
			close(slow.letGo)
			for i := range frames {
				if got := <-slow.frames; got != "2:"+string(frame(i)) {
					t.Fatalf("frame %d is wrong: it ends in %q", i, got[len(got)-8:])
				}
			}
			sender.Send(1, []byte("goodbye"))
			equal(t, "Close", sender.Close(), nil)
			equal(t, "the last frame", <-slow.frames, "2:goodbye")
		})
	}
}
