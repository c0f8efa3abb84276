package sim

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/paxos"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/service/control"
	"github.com/peerlock/peerlock/internal/service/deadlock"
	"github.com/peerlock/peerlock/internal/service/holdup"
	"github.com/peerlock/peerlock/internal/service/message"
	"github.com/peerlock/peerlock/internal/service/once"
	"github.com/peerlock/peerlock/internal/service/roles"
	"github.com/peerlock/peerlock/internal/service/shards"
)

// A release is how some other version of the library writes a struct, given the fields
// that this one has.
type release func(fields []any, zero []bool) []any

var releases = map[string]release{
	"newer": func(fields []any, _ []bool) []any {
		return append(fields, nil, -7, "new", []byte{1}, []any{true, []any{1.5}})
	},
	// It lacks every field that it could lack and still mean the same.
	"older": func(fields []any, zero []bool) []any {
		for len(fields) > 0 && zero[len(fields)-1] {
			fields = fields[:len(fields)-1]
		}
		return fields
	},
}

// rewrite returns what encodes as v would in that release.
func (r release) rewrite(v reflect.Value) any {
	parts := []any{}
	switch kind := v.Kind(); {
	case kind == reflect.Pointer && !v.IsNil():
		return r.rewrite(v.Elem())
	case kind == reflect.Slice && !v.IsNil() && v.Type().Elem().Kind() != reflect.Uint8:
		for i := range v.Len() {
			parts = append(parts, r.rewrite(v.Index(i)))
		}
		return parts
	case kind == reflect.Struct:
		var zero []bool
		for i := range v.NumField() {
			parts, zero = append(parts, r.rewrite(v.Field(i))), append(zero, v.Field(i).IsZero())
		}
		return r(parts, zero)
	}
	return v.Interface()
}

func (r release) encode(t *testing.T, pointer any) []byte {
	tree := r.rewrite(reflect.ValueOf(pointer))
	frame, err := codec.Marshal(&tree)
	if err != nil {
		t.Fatal(err)
	}
	return frame
}

// full returns a value with nothing zero in it, and every struct within.
func full[T any](t *testing.T) (e *T, structs []reflect.Value) {
	var fill func(reflect.Value)
	fill = func(v reflect.Value) {
		switch kind := v.Kind(); {
		case kind == reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem())
		case kind == reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 2, 2))
			fill(v.Index(0))
			fill(v.Index(1))
		case kind == reflect.Struct:
			structs = append(structs, v)
			for i := range v.NumField() {
				fill(v.Field(i))
			}
		case kind == reflect.Bool:
			v.SetBool(true)
		case kind == reflect.String:
			v.SetString("text")
		case v.CanInt():
			v.SetInt(1)
		case v.CanUint():
			v.SetUint(1)
		default:
			t.Fatalf("a %v is on the wire, and this test can't fill one", v.Type())
		}
	}
	fill(reflect.ValueOf(&e).Elem())
	return e, structs
}

func TestEveryStructOnTheWireCanGrow(t *testing.T) {
	checkGrowth[wire.Envelope](t)
	checkGrowth[alg.Message](t)
	checkGrowth[control.Message](t)
	checkGrowth[roles.Message](t)
	checkGrowth[deadlock.Message](t)
	checkGrowth[shards.Message](t)
	checkGrowth[once.Message](t)
	checkGrowth[holdup.Notice](t)
}

// A struct that is spliced into its parent can never grow, since that would move the
// parent's later fields.
func checkNoneIsSpliced[T any](t *testing.T) {
	_, structs := full[T](t)
	for _, v := range structs {
		value := v.Addr().Interface()
		var fields []any
		frame, err := codec.Marshal(&value)
		if err == nil {
			err = codec.Unmarshal(frame, &fields)
		}
		if err != nil || len(fields) != v.NumField() {
			t.Errorf("%v has %d fields, and %d on the wire (%v)", v.Type(), v.NumField(), len(fields), err)
		}
		for i := range v.NumField() {
			if f := v.Type().Field(i); f.Anonymous && f.Tag.Get("codec") != f.Name {
				t.Errorf("%v embeds %s, and needs the tag codec:%q", v.Type(), f.Name, f.Name)
			}
		}
	}
}

func checkGrowth[T any](t *testing.T) {
	checkNoneIsSpliced[T](t)
	for name, r := range releases {
		e, structs := full[T](t)
		for _, v := range slices.Backward(structs) { // inner ones first, while they are still in e
			for i := v.NumField() - 1; i >= 0; i-- {
				var got T
				if err := codec.Unmarshal(r.encode(t, e), &got); err != nil || !reflect.DeepEqual(&got, e) {
					t.Fatalf("%s: a %T with %d fields set in its %v is misread (%v)", name, e, i+1, v.Type(), err)
				}
				v.Field(i).SetZero()
			}
		}
	}
}

// upgrade makes a node send, beside all that it really sends, a twin of a kind that the
// others lack. If they took it for a kind that they know, it would do harm.
func (s script) upgrade(n *Node) (twins func(to *Node, e *wire.Envelope)) {
	postTwins := func(from, to *Node, m alg.Message) {
		if from == n && to != n {
			s.After(0, func() {
				if to.proc == nil {
					return
				}
				for _, m.Kind = range []alg.Kind{alg.Election - 1, math.MaxUint8} { // the last of each range
					n.Post(to, message.Message{Algorithm: m})
				}
				for _, kind := range []control.Kind{control.Probe - 1, math.MaxUint8} {
					n.Post(to, message.Message{Control: &control.Message{Kind: kind, Request: m.Request}})
				}
			})
		}
	}
	s.OnMessage = postTwins
	s.OnControl = func(from, to *Node, m control.Message) { postTwins(from, to, alg.Message{Request: m.Request}) }
	return func(to *Node, e *wire.Envelope) {
		send := func(twin wire.Envelope) {
			twin.From, twin.Cluster, twin.View = e.From, e.Cluster, e.View
			s.Inject(to, releases["newer"].encode(s.t, &twin))
		}
		send(wire.Envelope{}) // its body is among the new fields
		v := s.View()
		send(wire.Envelope{Admin: &membership.AdminRequest{
			Kind: math.MaxUint8, ID: to.ID, Addr: "elsewhere:1", Version: v.MembersVersion,
		}})
		send(wire.Envelope{Admin: &membership.AdminRequest{Kind: math.MaxUint8, ID: to.ID, Version: v.Number}})
		send(wire.Envelope{Paxos: &wire.Paxos{
			Phase: math.MaxUint8, Instance: v.Number + 1, Ballot: paxos.Ballot{Round: math.MaxUint64},
		}})
		if e.Paxos != nil {
			twin := *e.Paxos
			twin.Phase = paxos.Rejected + 100
			send(wire.Envelope{Paxos: &twin})
		}
	}
}

func TestAClusterWorksWithANodeOfAnotherRelease(t *testing.T) {
	for name := range releases {
		for i := range max(len(catalog.Backends), len(catalog.Elections)) {
			backend, method := catalog.Backends[i%len(catalog.Backends)], catalog.Elections[i%len(catalog.Elections)]
			t.Run(name+"/"+backend.Name+"/"+method.Name, func(t *testing.T) {
				for odd := range 3 {
					mixReleases(t, name, view.Settings{Algorithm: backend.Name, Election: method.Name}, odd)
				}
			})
		}
	}
}

// mixReleases runs a cluster, from its founding on, in which one member is of another release.
func mixReleases(t *testing.T, name string, settings view.Settings, odd int) {
	s := script{New(Config{Members: 3, Settings: settings, Wire: true}), t}
	m := slices.Clone(s.Nodes)
	twins := func(*Node, *wire.Envelope) {}
	if name == "newer" {
		twins = s.upgrade(m[odd])
	}
	s.Intercept = func(from, to *Node, e *wire.Envelope) time.Duration {
		if from != m[odd] {
			return 0
		}
		twins(to, e)
		s.Inject(to, releases[name].encode(t, e))
		return Drop
	}
	s.Settle()
	s.client()
	start := s.View()
	held, waiting := s.lockMany(m[odd]), s.lockMany(m[(odd+1)%3])
	s.expectHeld(held, true)
	try := m[(odd+2)%3].Call(alg.Request{Name: held[0].call.Name, Try: true})
	s.await("a TryLock is refused", func() bool { return try.Ended })

	// A new member is a coordinator and the leader, so there is a handover and an election.
	spare := s.spare()
	s.admin(m[odd], membership.Add, spare)
	s.Settle()
	s.expect("a new epoch, if there are coordinators", s.View().Epoch > start.Epoch || len(catalog.Seats(start)) == 0)
	s.expect("a new leader", m[odd].Leader().ID == spare.ID)
	m[odd].Stand(true)
	s.await("the odd one leads", func() bool { return m[odd].Leader().Self })
	s.expectHeld(held, true)
	s.expectHeld(waiting, false)
	for _, c := range held {
		c.Unlock()
	}
	s.Run(s.TTL / 4)
	s.expectHeld(waiting, true)

	// It takes part in the proof that a session has expired, and none but that one ends.
	spare.Crash()
	s.Settle()
	for _, session := range start.Sessions {
		s.expect(session.Node+" keeps its session", s.View().Has(session.ID))
	}
	if s.Err() != nil {
		t.Fatal(s.Err())
	}
}
