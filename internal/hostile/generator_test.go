package hostile

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/group"
)

const (
	heldName    = "held"
	strangerRun = 99 << 40
)

// A generator turns a tape of choices into nonsense. It draws on the numbers that
// the cluster uses, because random ones would fail the first check.
type generator struct {
	tape []byte
	view *group.View // the target's
	run  uint64      // the sender's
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

func (g *generator) session() group.Session {
	own := group.Session{ID: alg.Session(g.run + 1), Run: g.run}
	if g.choose(2) == 0 {
		return own
	}
	return pick(g, append([]group.Session{{}, {ID: math.MaxUint64}}, g.view.Sessions...)...)
}

func (g *generator) number() uint64 {
	n := g.view.Number
	return pick(g, 0, 1, 2, n-1, n, n+1, n+2, g.view.Roll, g.view.Electorate, uint64(g.choose(64)), 1<<63, math.MaxUint64)
}

// fill sets every field below v, so a field that is added to the wire is covered.
func (g *generator) fill(v reflect.Value) {
	switch p := v.Addr().Interface().(type) {
	case *alg.Session:
		*p = g.session().ID
	case *alg.Kind:
		*p = pick(g, 0, 0, 0, alg.Election, alg.Probe, alg.Probe) + alg.Kind(g.choose(14))
	case *time.Duration: // never a long lease, which would validly keep its locks
		*p = pick(g, ttl, ttl, group.MinTTL, 0, -1, math.MinInt64, math.MaxInt64)
	case *group.View:
		*p = g.spoiltView()
	case *string: // never a node's ID, which would make an order valid
		*p = pick(g, heldName, heldName, "other", "", "\x1b[2J\n\xff", strings.Repeat("x", 1025))
	case *bool:
		*p = g.choose(2) == 1
	case *uint64:
		*p = g.number()
	default:
		g.fillKind(v)
	}
}

func (g *generator) fillKind(v reflect.Value) {
	switch v.Kind() {
	case reflect.Uint8:
		v.SetUint(uint64(g.choose(7)))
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
func (g *generator) spoiltView() group.View {
	v := *g.view
	n := v.Number + 1
	v.Number, v.Roll, v.Epoch, v.Electorate, v.Notice = n, n, n, n, n
	v.Members, v.Sessions, v.Floor, v.Ceiling = slices.Clone(v.Members), nil, v.Ceiling, v.Ceiling+clockRange
	pick(g,
		func() { v = group.View{} },
		func() { v.Cluster++ },
		func() { v.Number = pick(g, n-1, math.MaxUint64) },
		func() { *pick(g, &v.Roll, &v.Epoch, &v.Electorate, &v.Notice) = pick(g, 0, n+1) },
		func() { v.Electorate = g.view.Electorate },
		func() { v.Floor = pick(g, 0, 1, g.view.Floor, v.Ceiling) },
		func() { *pick(g, &v.Settings.Algorithm, &v.Settings.Election) = pick(g, "", "unheard-of") },
		func() { *pick(g, &v.Settings.Replicas, &v.Settings.VirtualNodes) = pick(g, 0, -1, math.MaxInt) },
		func() { v.Members = nil },
		func() { v.Members = append(v.Members, v.Members[0]) },
		func() { v.Members = append(v.Members, group.Member{ID: "z", Disk: v.Members[0].Disk}) },
		func() { v.Members[0].Addr = strings.Repeat("x", 1025) },
		func() { v.Sessions = []group.Session{{TTL: ttl}} },
		func() { v.Sessions = []group.Session{{ID: 2, Run: 1, TTL: pick(g, 0, group.MaxTTL+1)}} },
		func() { v.Sessions = slices.Repeat([]group.Session{{ID: 2, Run: 1, TTL: ttl}}, 2) },
	)()
	return v
}

func (g *generator) envelope() *group.Envelope {
	e := &group.Envelope{}
	switch g.choose(10) {
	case 0:
		e = generate[group.Envelope](g) // several parts at once
	case 1:
		e.News = generate[group.View](g)
	case 2, 3:
		e.Ping = generate[group.Ping](g)
	case 4:
		e.Pong = generate[group.Pong](g)
	case 5:
		e.Paxos = generate[group.Paxos](g)
		e.Paxos.Instance = pick(g, e.Paxos.Instance, g.view.Number+1)
	case 6:
		e.Audit, e.Order = pick(g, nil, generate[group.Audit](g)), generate[group.Order](g)
	case 7:
		e.Outcome, e.Leave = pick(g, nil, generate[group.Outcome](g)), g.session().ID
	default:
		to := g.session()
		e.Packet = generate[group.Packet](g)
		e.Packet.To, e.Packet.ToRun = to.ID, to.Run
	}
	// The driver lets nobody use a run but that of their handshake.
	e.Run, e.View = g.run, g.number()
	e.Cluster = pick(g, g.view.Cluster, g.view.Cluster, g.view.Cluster, 0, 1)
	e.Disk = pick(g, 0, 7, 8+uint64(g.choose(64)))
	return e
}
