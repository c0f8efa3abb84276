package mesh

import (
	"bytes"
	"fmt"
	"runtime"
	"testing"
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
			cfg, slow := loopback(1, word), &stalled{letGo: make(chan struct{})}
			cfg.Handler = slow
			slow.node = newNode(t, cfg)
			slow.Start()
			sender := start(t, loopback(2, word), slow.addr())
			equal(t, "news", <-sender.news, "up 1")

			const frames = 2000
			frame := func(i int) []byte {
				return append(bytes.Repeat([]byte{byte(i)}, maxQueue/frames-16), fmt.Sprint(i)...)
			}
			var batch Batch
			for i := range frames {
				// The first fill the socket from this goroutine, and the later ones mix with the writer's.
				if i > frames*3/4 && i%2 == 0 {
					sender.Send(nil, 1, frame(i))
				} else {
					sender.Send(&batch, 1, frame(i))
					batch.Flush()
				}
			}
			close(slow.letGo)
			for i := range frames {
				if got := <-slow.frames; got != "2:"+string(frame(i)) {
					t.Fatalf("frame %d is wrong: it ends in %q", i, got[len(got)-8:])
				}
			}
			sender.Send(&batch, 1, []byte("goodbye"))
			if want := runtime.GOOS != "windows"; (batch.size == 1) != want {
				t.Errorf("the batch has %d connections to write", batch.size)
			}
			equal(t, "Close", sender.Close(), nil)
			equal(t, "the last frame", <-slow.frames, "2:goodbye")
		})
	}
}

func TestABatchReachesMorePeersThanItWritesTo(t *testing.T) {
	member := start(t, loopback(1, ""))
	var clients []*node
	for i := range uint64(maxBatch + 2) {
		clients = append(clients, start(t, loopback(2+i, ""), member.addr()))
		<-member.news
	}
	var batch Batch
	for i := range clients {
		member.Send(&batch, uint64(2+i), []byte("first"))
		member.Send(&batch, uint64(2+i), []byte("second"))
	}
	batch.Flush()
	for _, c := range clients {
		equal(t, "a frame", <-c.frames, "1:first")
		equal(t, "the next", <-c.frames, "1:second")
	}
}
