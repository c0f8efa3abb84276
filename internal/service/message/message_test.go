package message

import (
	"bytes"
	"math/rand"
	"reflect"
	"testing"
	"testing/quick"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/service/control"
	"github.com/peerlock/peerlock/internal/service/deadlock"
	"github.com/peerlock/peerlock/internal/service/holdup"
	"github.com/peerlock/peerlock/internal/service/once"
	"github.com/peerlock/peerlock/internal/service/roles"
)

// reflected has a Flat's fields and not its methods, so it is coded by reflection.
type reflected Flat

func check(property any) error {
	return quick.Check(property, &quick.Config{Rand: rand.New(rand.NewSource(1))})
}

func marshal[T any](tb testing.TB, v *T) []byte {
	tb.Helper()
	data, err := codec.Marshal(v)
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func TestAMessageCarriesEveryFieldOfItsBody(t *testing.T) {
	if err := check(func(view uint64, body alg.Message) bool {
		m := Message{View: view, Algorithm: body}
		return reflect.DeepEqual(Decode(Encode(m)), m)
	}); err != nil {
		t.Error(err)
	}
}

func TestEachPartGetsItsOwnMessages(t *testing.T) {
	for _, m := range []Message{
		{Control: &control.Message{Kind: control.Probe}}, {Roles: &roles.Message{Serial: 1}},
		{Waits: &deadlock.Message{Serial: 2}}, {Jobs: &once.Message{Requests: []once.Request{{Name: "a"}}}},
		{Holdup: &holdup.Notice{Awaits: "b"}},
	} {
		if got := Decode(Encode(m)); !reflect.DeepEqual(got, m) {
			t.Errorf("%+v arrives as %+v", m, got)
		}
	}
}

func TestWhatCannotBeReadIsForNoPart(t *testing.T) {
	for _, data := range [][]byte{nil, {forControl}, {forAlgorithm, 0xc1}, {0, 0x90}, {0xff, 0x90}} {
		if got := Decode(data); !reflect.DeepEqual(got, Message{}) {
			t.Errorf("%x arrives as %+v", data, got)
		}
	}
}

func TestTheGeneratedCoderIsUpToDate(t *testing.T) {
	if err := check(func(m Flat) bool {
		var got Flat
		want := marshal(t, (*reflected)(&m))
		return bytes.Equal(marshal(t, &m), want) && codec.Unmarshal(want, &got) == nil && reflect.DeepEqual(got, m)
	}); err != nil {
		t.Errorf("run go generate ./internal/service/message: %v", err)
	}
}

func FuzzTheGeneratedDecoderAgreesWithReflection(f *testing.F) {
	f.Add(marshal(f, &Flat{View: 1, Kind: alg.Ask, Name: "a", Time: -1, Session: 1 << 60, Try: true}))
	f.Add(marshal(f, &Flat{Token: &alg.Token{Holders: []alg.Request{{Name: "a"}}}, Candidates: []int{1, 300}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, want Flat
		gotErr, wantErr := codec.Unmarshal(data, &got), codec.Unmarshal(data, (*reflected)(&want))
		if (gotErr == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v, %v", got, gotErr, want, wantErr)
		}
	})
}
