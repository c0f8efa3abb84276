package wire

import (
	"bytes"
	"testing"

	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster/link"
	"github.com/peerlock/peerlock/internal/test/codectest"
)

type reflected Envelope

func FuzzTheGeneratedCoder(f *testing.F) { codectest.Check[Envelope, reflected](f) }

func TestTheGeneratedCoderKeepsTheLimits(t *testing.T) {
	tooMany := &Envelope{Data: &Data{Packet: link.Packet[[]byte]{Messages: make([][]byte, 200_000)}}}
	if _, err := codec.Marshal(tooMany); err == nil {
		t.Error("it wrote more values than can be read")
	}
	for name, data := range map[string][]byte{
		"a false length": {0x91, 0xdd, 0xff, 0xff, 0xff, 0xff},
		"deep nesting":   append(append([]byte{0x91, 0x93, 0, 0}, bytes.Repeat([]byte{0x91}, 100)...), 0),
		"a negative ID":  {0x91, 0x91, 0xff},
		"trailing bytes": {0x90, 0},
	} {
		if err := codec.Unmarshal(data, new(Envelope)); err == nil {
			t.Errorf("it read %s", name)
		}
	}
}

func TestALongPacketCrosses(t *testing.T) {
	messages := make([][]byte, 1<<16)
	messages[1<<16-1] = bytes.Repeat([]byte{7}, 1<<16)
	data, err := codec.Marshal(&reflected{Data: &Data{Packet: link.Packet[[]byte]{Messages: messages}}})
	var e Envelope
	if err != nil || codec.Unmarshal(data, &e) != nil {
		t.Fatalf("it can't be read (%v)", err)
	}
	if again, err := codec.Marshal(&e); err != nil || !bytes.Equal(again, data) {
		t.Errorf("it comes back as another (%v)", err)
	}
}

func BenchmarkAPacket(b *testing.B) {
	const id = 1 << 60
	packet := link.Packet[[]byte]{From: id, To: id, Ack: 1e6, Offset: 1e6, Messages: [][]byte{make([]byte, 40)}}
	e := Envelope{
		From: peer.Process{Incarnation: id, Store: id}, Cluster: id, View: 9, Floor: id,
		Data: &Data{To: id, View: 9, Clock: id, Packet: packet},
	}
	b.Run("generated", func(b *testing.B) { roundTrips(b, &e) })
	b.Run("reflected", func(b *testing.B) { roundTrips(b, (*reflected)(&e)) })
}

func roundTrips[T any](b *testing.B, v *T) {
	var encoder codec.Encoder[T]
	b.ReportAllocs()
	for back := new(T); b.Loop(); {
		if data, err := encoder.Encode(v); err != nil || codec.Unmarshal(data, back) != nil {
			b.Fatal("it does not cross")
		}
	}
}
