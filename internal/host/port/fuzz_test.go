package port

import (
	"bytes"
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/cluster/fleet"
	"github.com/peerlock/peerlock/transport"
)

var self, other = fleet.Host{Incarnation: 1, ID: "a", Addr: "a:1"}, fleet.Host{Incarnation: 2, ID: "b", Addr: "b:1"}

// A script is a connection in memory whose far end has already said all that it will.
type script struct {
	net.Conn
	said  *bytes.Reader
	heard bytes.Buffer
}

func (s *script) Read(b []byte) (int, error)  { return s.said.Read(b) }
func (s *script) Write(b []byte) (int, error) { return s.heard.Write(b) }
func (*script) SetDeadline(time.Time) error   { return nil }
func (*script) Close() error                  { return nil }

// everywhere is a network on which every address gives the same answer.
type everywhere struct {
	transport.Transport
	answer []byte
}

func (e everywhere) Dial(context.Context, string) (net.Conn, error) {
	return &script{said: bytes.NewReader(e.answer)}, nil
}

func encoded[T request | reply](f *testing.F, prefix string, v T) []byte {
	var b bytes.Buffer
	if err := write(&b, prefix, &v); err != nil {
		f.Fatal(err)
	}
	return b.Bytes()
}

// The answer is that of whomever the port calls back.
func FuzzCall(f *testing.F) {
	for p := range probe + 2 {
		for generation := range uint64(2) {
			call := encoded(f, magic, request{p, generation, fleet.Question{Member: "m", Host: self}, other})
			f.Add(append(call, "the rest"...), encoded(f, "", reply{Self: other}))
		}
	}
	f.Add([]byte("peerlock\x00\x03\x00\x18"+string(bytes.Repeat([]byte{1}, 24))), []byte{})
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"), []byte{})
	// A reply that quotes this ID is longer than any that can be sent.
	long := fleet.Host{ID: string(make([]byte, 20_000))}
	f.Add(encoded(f, magic, request{Purpose: probe, From: other}), encoded(f, "", reply{Self: long}))
	f.Fuzz(func(t *testing.T, call, answer []byte) {
		p := New(Config{
			Self: self, Locate: func() Location { return Location{} },
			Answer: func(fleet.Question) fleet.Answer { return fleet.Answer{} },
		})
		defer p.Close()
		p.Open(everywhere{answer: answer}, func(t transport.Transport) transport.Transport { return t })
		member := &listener{generation: 1, calls: make(chan net.Conn, 1)}
		p.member.Store(member)

		c := &script{said: bytes.NewReader(call)}
		taken, err := p.serve(c)
		if err == nil && bytes.HasPrefix(call, []byte(magic)) {
			var r reply
			if err := read(&c.heard, &r); err != nil || r.Self != self || r.Joined != taken || c.heard.Len() > 0 {
				t.Fatalf("the reply is %+v and %d bytes more: %v", r.Self, c.heard.Len(), err)
			}
		}
		if taken {
			joined := <-member.calls
			size := int(call[len(magic)])<<8 | int(call[len(magic)+1])
			if rest, _ := io.ReadAll(joined); !bytes.Equal(rest, call[len(magic)+2+size:]) {
				t.Errorf("the member got %q", rest)
			}
			_ = joined.Close()
		}
	})
}

func FuzzReply(f *testing.F) {
	f.Add(encoded(f, "", reply{Self: other, Joined: true}))
	f.Add(encoded(f, "", reply{Self: other, Answer: fleet.Answer{Members: fleet.Entries{{Host: self}}}}))
	f.Add([]byte("HTTP/1.1 400 Bad Request\r\n\r\n"))
	f.Fuzz(func(t *testing.T, answer []byte) {
		d := NewDialer(everywhere{answer: answer})
		var r reply
		joined := read(bytes.NewReader(answer), &r) == nil && r.Joined
		if _, err := d.join(t.Context(), self, 1); (err == nil) != joined {
			t.Errorf("the reply is %+v, and the error %v", r, err)
		}
	})
}
