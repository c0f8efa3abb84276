package hostile

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/service/control"
	"github.com/peerlock/peerlock/internal/service/deadlock"
	"github.com/peerlock/peerlock/internal/service/directory"
	"github.com/peerlock/peerlock/internal/service/holdup"
	"github.com/peerlock/peerlock/internal/service/locks"
	"github.com/peerlock/peerlock/internal/service/message"
	"github.com/peerlock/peerlock/internal/service/once"
	"github.com/peerlock/peerlock/internal/service/roles"
	"github.com/peerlock/peerlock/internal/service/shards"
)

const (
	heldName  = "held"
	otherName = "other"
	stranger  = 99 << 40

	ttl        = time.Second
	clockRange = 64 * view.Step // so small that a few locks need a new view
)

// A generator turns a tape of choices into nonsense. It draws on the numbers that
// the cluster uses, because random ones would fail the first check.
type generator struct {
	tape []byte
	view *view.View       // the target's
	from peer.Incarnation // the sender's
}

func randomTape(seed uint64, size int) []byte {
	r, tape := rand.New(rand.NewPCG(seed, 0)), make([]byte, size)
	for i := range tape {
		tape[i] = byte(r.Uint32())
	}
	return tape
}

func (g *generator) choose(n int) int {
	if len(g.tape) == 0 {
		return 0
	}
	choice := int(g.tape[0]) % n
	g.tape = g.tape[1:]
	return choice
}

func pick[T any](g *generator, from ...T) T { return from[g.choose(len(from))] }

func (g *generator) session() view.Session {
	own := view.Session{ID: alg.Session(g.from + 1), Incarnation: g.from}
	if g.choose(2) == 0 {
		return own
	}
	return pick(g, append([]view.Session{{}, {ID: math.MaxUint64}}, g.view.Sessions...)...)
}

func (g *generator) number() uint64 {
	n := g.view.Number
	return pick(g, 0, 1, 2, n-1, n, n+1, n+2, g.view.MembersVersion, g.view.ElectorsVersion,
		uint64(g.choose(64)), 1<<63, math.MaxUint64)
}

// innerName returns the key of any kind but a plain lock, or of an unknown kind, perhaps cut short.
func (g *generator) innerName() string {
	tooLong := strings.Repeat("x", locks.MaxKey)
	key := locks.Key(locks.Kind(1+g.choose(int(locks.Group)+1)), pick(g, heldName, "\x00\x00"+heldName, tooLong))
	return key[:pick(g, len(key), len(key), 4, 5, 6)]
}

// fill sets every field below v, so a field that is added to the wire is covered.
func (g *generator) fill(v reflect.Value) {
	switch p := v.Addr().Interface().(type) {
	case *alg.Session:
		*p = g.session().ID
	case *alg.Kind:
		*p = pick(g, 0, 0, 0, alg.Election) + alg.Kind(g.choose(14))
	case *control.Kind:
		*p = pick(g, 0, control.Probe, control.Survey) + control.Kind(g.choose(7))
	case *[]byte:
		*p = message.Encode(g.message())
	case *time.Duration: // never a long lease, which would validly keep its locks
		*p = pick(g, ttl, ttl, view.MinTTL, 0, -1, math.MinInt64, math.MaxInt64)
	case *view.View:
		*p = g.spoiltView()
	case *directory.Op:
		*p = directory.Op(g.choose(int(directory.Synced) + 2))
	case *string: // never a node's ID, which would make an admin request valid
		*p = pick(g, heldName, heldName, otherName, "", "\x1b[2J\n\xff", strings.Repeat("x", 1025), g.innerName())
	case *bool:
		*p = g.choose(2) == 1
	case *uint64, *peer.Incarnation, *peer.StoreID:
		v.SetUint(g.number())
	default:
		g.fillKind(v)
	}
}

func (g *generator) fillKind(v reflect.Value) {
	switch v.Kind() {
	case reflect.Uint8:
		v.SetUint(uint64(g.choose(7)))
	case reflect.Uint16:
		v.SetUint(pick[uint64](g, 0, 1, 2, math.MaxUint16))
	case reflect.Int, reflect.Int64:
		v.SetInt(pick(g, 0, 1, 2, -1, g.view.Floor+int64(g.choose(4)), g.view.Term, math.MinInt64, math.MaxInt64))
	case reflect.Pointer:
		if g.choose(2) == 1 {
			v.Set(reflect.New(v.Type().Elem()))
			g.fill(v.Elem())
		}
	case reflect.Slice:
		for range g.choose(4) {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			g.fill(v.Index(v.Len() - 1))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			g.fill(v.Field(i))
		}
	default:
		panic("the generator can't fill " + v.Type().String())
	}
}

func generate[T any](g *generator) *T {
	v := new(T)
	g.fill(reflect.ValueOf(v).Elem())
	return v
}

// spoiltView returns a next view that would end every lease, but for one flaw.
func (g *generator) spoiltView() view.View {
	v := *g.view
	n := v.Number + 1
	v.Number, v.MembersVersion, v.Epoch, v.ElectorsVersion, v.ClientVersion = n, n, n, n, n
	v.Members, v.Sessions, v.Floor, v.Ceiling = slices.Clone(v.Members), nil, v.Ceiling, v.Ceiling+clockRange
	pick(g,
		func() { v = view.View{} },
		func() { v.Cluster++ },
		func() { v.Number = pick(g, n-1, math.MaxUint64) },
		func() { *pick(g, &v.MembersVersion, &v.Epoch, &v.ElectorsVersion, &v.ClientVersion) = pick(g, 0, n+1) },
		func() { v.ElectorsVersion = g.view.ElectorsVersion },
		func() { v.Floor = pick(g, 0, 1, g.view.Floor, v.Ceiling) },
		func() { *pick(g, &v.Settings.Algorithm, &v.Settings.Election) = pick(g, "", "unheard-of") },
		func() { *pick(g, &v.Settings.Replicas, &v.Settings.VirtualNodes) = pick(g, 0, -1, math.MaxInt) },
		func() { v.Members = nil },
		func() { v.Members = append(v.Members, v.Members[0]) },
		func() { v.Members = append(v.Members, view.Member{ID: "z", Store: v.Members[0].Store}) },
		func() { v.Members[0].Addr = strings.Repeat("x", 1025) },
		func() { v.Sessions = []view.Session{{TTL: ttl}} },
		func() { v.Sessions = []view.Session{{ID: 2, Incarnation: 1, TTL: pick(g, 0, view.MaxTTL+1)}} },
		func() { v.Sessions = slices.Repeat([]view.Session{{ID: 2, Incarnation: 1, TTL: ttl}}, 2) },
		func() { v.Jobs = []view.Job{{Name: "b"}, {Name: pick(g, "a", "b")}} },
		func() { v.Jobs = []view.Job{{Name: strings.Repeat("x", view.MaxJobBytes+1)}} },
	)()
	return v
}

// message returns one for any part of the service, mostly an algorithm.
func (g *generator) message() (m message.Message) {
	switch g.choose(12) {
	case 0, 1, 2:
		m.Control = generate[control.Message](g)
	case 3:
		m.Roles = generate[roles.Message](g)
	case 4:
		m.Waits = generate[deadlock.Message](g)
	case 5:
		m.Holdup = generate[holdup.Notice](g)
	case 6:
		m.Shards = generate[shards.Message](g)
	default:
		m.View, m.Algorithm = g.number(), *generate[alg.Message](g)
	}
	return m
}

func (g *generator) envelope() *wire.Envelope {
	e := &wire.Envelope{}
	switch g.choose(11) {
	case 0:
		e = generate[wire.Envelope](g) // several parts at once
	case 1:
		e.News = generate[view.View](g)
	case 2, 3:
		e.Ping = generate[wire.Ping](g)
	case 4:
		e.Pong = generate[wire.Pong](g)
	case 5:
		e.Paxos = generate[wire.Paxos](g)
		e.Paxos.Instance = pick(g, e.Paxos.Instance, g.view.Number+1)
	case 6:
		e.Expiry, e.Admin = pick(g, nil, generate[lease.Query](g)), generate[membership.AdminRequest](g)
	case 7:
		e.AdminReply, e.Leave = pick(g, nil, generate[membership.AdminReply](g)), g.session().ID
	case 8:
		e.Datagram = message.Encode(message.Message{Jobs: generate[once.Message](g)})
	default:
		to := g.session()
		e.Data = generate[wire.Data](g)
		e.Data.Packet.To, e.Data.To = to.ID, to.Incarnation
	}
	// The driver lets nobody use an incarnation but that of their handshake.
	e.From.Incarnation, e.View = g.from, g.number()
	e.Cluster = pick(g, g.view.Cluster, g.view.Cluster, g.view.Cluster, 0, 1)
	e.From.Store = pick(g, 0, 7, 8+peer.StoreID(g.choose(64)))
	return e
}
