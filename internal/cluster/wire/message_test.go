package wire

import (
	"bytes"
	"math/rand"
	"reflect"
	"testing"
	"testing/quick"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/codec"
)

// reflected has a Message's fields and not its methods, so it is coded by reflection.
type reflected Message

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
		m := NewMessage(view, body)
		return m.View == view && reflect.DeepEqual(m.Body(), body)
	}); err != nil {
		t.Error(err)
	}
}

func TestTheGeneratedCoderIsUpToDate(t *testing.T) {
	if err := check(func(m Message) bool {
		var got Message
		want := marshal(t, (*reflected)(&m))
		return bytes.Equal(marshal(t, &m), want) && codec.Unmarshal(want, &got) == nil && reflect.DeepEqual(got, m)
	}); err != nil {
		t.Errorf("run go generate ./internal/cluster/wire: %v", err)
	}
}

func FuzzTheGeneratedDecoderAgreesWithReflection(f *testing.F) {
	f.Add(marshal(f, &Message{View: 1, Kind: alg.Ask, Name: "a", Time: -1, Session: 1 << 60, Try: true}))
	f.Add(marshal(f, &Message{Token: &alg.Token{Holders: []alg.Request{{Name: "a"}}}, Candidates: []int{1, 300}, Holding: &alg.Holding{ID: "b"}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, want Message
		gotErr, wantErr := codec.Unmarshal(data, &got), codec.Unmarshal(data, (*reflected)(&want))
		if (gotErr == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v, %v", got, gotErr, want, wantErr)
		}
	})
}
