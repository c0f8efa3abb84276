package wire

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/codec"
	"github.com/peerlock/peerlock/internal/group"
)

func plainPacket(r *rand.Rand) *group.Envelope {
	n := func() uint64 { return r.Uint64() >> r.IntN(64) }
	p := &group.Packet{
		From: alg.Session(n()), To: alg.Session(n()), ToRun: n(), Relayed: r.IntN(2) == 0, View: n(),
		Clock: int64(n() / 2), Ack: n(), Offset: n(), Entries: make([]group.Entry, r.IntN(20)),
	}
	for i := range p.Entries {
		p.Entries[i] = group.Entry{View: n(), Message: alg.Message{Kind: alg.Kind(n()), Request: alg.Request{
			Name:   strings.Repeat("\xff", r.IntN(1+1024>>r.IntN(8))),
			Stamp:  alg.Stamp{Time: int64(n() / 2), Session: alg.Session(n())},
			Shared: r.IntN(2) == 0, Try: r.IntN(2) == 0,
		}}}
	}
	return &group.Envelope{Cluster: n(), Run: n(), Disk: n(), View: n(), Packet: p}
}

// This fails when a field is added to an envelope, packet or message but not here.
func TestTheBytesAreThoseOfTheCodec(t *testing.T) {
	var (
		enc Encoder
		dec Decoder
	)
	r := rand.New(rand.NewPCG(1, 1))
	unusual := []func(*group.Envelope){
		func(e *group.Envelope) { e.Ping = &group.Ping{} },
		func(e *group.Envelope) { e.Packet.News = &group.View{} },
		func(e *group.Envelope) { e.Packet.Clock = -1 },
		func(e *group.Envelope) {
			e.Packet.Entries = append(e.Packet.Entries, group.Entry{Message: alg.Message{Candidates: []int{1}}})
		},
	}
	for i := range 2000 {
		e, plain := plainPacket(r), i%2 == 0
		if !plain {
			unusual[r.IntN(len(unusual))](e)
		}
		want, _ := codec.Marshal(e)
		if got, err := enc.Encode(e); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("encoded as\n%x, %v; want\n%x", got, err, want)
		}
		var got group.Envelope
		if decodePlain(reader{data: want}, &got) != plain {
			t.Fatalf("read by hand: %v, want %v", !plain, plain)
		}
		if err := dec.Decode(want, &got); err != nil || !reflect.DeepEqual(&got, e) {
			t.Fatalf("decoded as %+v, %v; want %+v", got.Packet, err, e.Packet)
		}
	}
}

func FuzzDecodeAgreesWithTheCodec(f *testing.F) {
	for seed := range uint64(4) {
		frame, _ := codec.Marshal(plainPacket(rand.New(rand.NewPCG(seed, 2))))
		f.Add(frame)
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		var got, want group.Envelope
		gotErr, wantErr := new(Decoder).Decode(frame, &got), codec.Unmarshal(frame, &want)
		if (gotErr == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v; want %+v, %v", got, gotErr, want, wantErr)
		}
	})
}
