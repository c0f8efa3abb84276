package mesh

import (
	"io"
	"runtime"
	"testing"
	"time"

	"github.com/peerlock/peerlock/transport"
)

// A responder is a Handler that calls a function for each frame.
type responder struct {
	*node
	respond func(from uint64, frame []byte)
}

func (r responder) Frames(from uint64, frames [][]byte) {
	for _, frame := range frames {
		r.respond(from, frame)
	}
}

// BenchmarkRoundTrip echoes 64 bytes, to a caller that waits as Lock does.
func BenchmarkRoundTrip(b *testing.B) {
	for name, secret := range map[string]string{"tcp": "", "tls": "shared"} {
		frame := make([]byte, 64)
		b.Run(name+"/mesh", func(b *testing.B) {
			server, client := newNode(b, loopback(1, secret)), newNode(b, loopback(2, secret))
			echoed := make(chan struct{}, 1)
			server.cfg.Handler = responder{server, func(to uint64, frame []byte) { server.Send(nil, to, frame) }}
			client.cfg.Handler = responder{client, func(uint64, []byte) { echoed <- struct{}{} }}
			server.Start()
			client.Start()
			client.Keep([]string{server.addr()})
			<-client.news
			b.ReportAllocs()
			for b.Loop() {
				client.Send(nil, 1, frame)
				<-echoed
			}
		})
		b.Run(name+"/bare", func(b *testing.B) {
			tr := loopback(1, secret).Transport
			l := must(tr.Listen(anyPort))
			go func() {
				c := must(l.Accept())
				_, _ = io.Copy(struct{ io.Writer }{c}, struct{ io.Reader }{c}) // hides splice
				_, _ = c.Close(), l.Close()
			}()
			c := must(tr.Dial(b.Context(), l.Addr().String()))
			b.ReportAllocs()
			for b.Loop() {
				must(c.Write(frame))
				must(io.ReadFull(c, frame))
			}
			equal(b, "Close", c.Close(), nil)
		})
	}
}

// BenchmarkIdleConnection reports a member's heap and stack for each client.
func BenchmarkIdleConnection(b *testing.B) {
	const clients = 2000
	inUse := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc + stats.StackInuse)
	}
	var most float64 // later rounds reuse the first one's stacks
	for b.Loop() {
		member := start(b, loopback(0, ""))
		before := inUse()
		for incarnation := range uint64(clients) {
			c := must(transport.TCP{}.Dial(b.Context(), member.addr()))
			b.Cleanup(func() { _ = c.Close() })
			must(greet(c, hello{incarnation: incarnation + 1, timeout: time.Minute}))
			<-member.news
		}
		most = max(most, inUse()-before)
		equal(b, "Close", member.Close(), nil)
	}
	b.ReportMetric(most/clients, "B/conn")
}
