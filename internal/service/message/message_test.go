package message

import (
	"math/rand"
	"reflect"
	"testing"
	"testing/quick"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/service/control"
	"github.com/peerlock/peerlock/internal/service/deadlock"
	"github.com/peerlock/peerlock/internal/service/holdup"
	"github.com/peerlock/peerlock/internal/service/once"
	"github.com/peerlock/peerlock/internal/service/roles"
	"github.com/peerlock/peerlock/internal/service/shards"
	"github.com/peerlock/peerlock/internal/test/codectest"
)

func check(property any) error {
	return quick.Check(property, &quick.Config{Rand: rand.New(rand.NewSource(1))})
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
		{Waits: &deadlock.Message{Serial: 2}}, {Jobs: &once.Message{Requests: []once.Request{{ID: 1}}}},
		{Holdup: &holdup.Notice{Awaits: "b"}}, {Shards: &shards.Message{Owners: &roles.Message{Serial: 3}}},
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

type reflectedInView inView

func FuzzTheCoderOfTheAlgorithms(f *testing.F) { codectest.Check[inView, reflectedInView](f) }
func FuzzTheCoderOfControl(f *testing.F)       { codectest.Check[controlBody, control.Message](f) }

func TestAnAlgorithmsMessageMayLackFieldsOrHaveMore(t *testing.T) {
	older := []byte{forAlgorithm, 0x92, 7, 0x91, byte(alg.Grant)}
	want := Message{View: 7, Algorithm: alg.Message{Kind: alg.Grant}}
	newer := append([]byte{forAlgorithm, 0x93}, append(Encode(want)[2:], 0x92, 0xa1, 'x', 0xc3)...)
	for _, data := range [][]byte{older, newer} {
		if got := Decode(data); !reflect.DeepEqual(got, want) {
			t.Errorf("%x arrives as %+v", data, got)
		}
	}
}
