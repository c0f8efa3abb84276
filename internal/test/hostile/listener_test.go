package hostile

import (
	"bytes"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/host/mesh"
	"github.com/peerlock/peerlock/internal/test/testnet"
	"github.com/peerlock/peerlock/store"
	"github.com/peerlock/peerlock/transport"
)

const secret = "the secret of this test's cluster"

// startNode starts a member. Its lease must outlast any pause that the test causes, and its founding takes as long.
func startNode(t *testing.T, lease time.Duration, opts ...peerlock.Option) *peerlock.Node {
	defaults := []peerlock.Option{peerlock.WithTTL(lease), peerlock.WithStore(store.NewMemory())}
	node, err := peerlock.New(append(defaults, opts...)...)
	must(t, err)
	t.Cleanup(func() { must(t, node.Close()) })
	return node
}

func TestAHolderOutlastsAllThatReachesItsPort(t *testing.T) {
	t.Parallel()
	ports, ids := []port{newPort(t), newPort(t), newPort(t)}, []string{"a", "b", "c"}
	var peers []string
	for i, p := range ports {
		peers = append(peers, ids[i]+"="+p.addr())
	}
	var log testnet.Log
	var nodes []*peerlock.Node
	for i, p := range ports {
		nodes = append(nodes, startNode(t, patience/4,
			peerlock.WithID(ids[i]), peerlock.WithPeers(peers...), peerlock.WithTransport(p),
			peerlock.WithSecret(secret), peerlock.WithLogger(slog.New(slog.NewTextHandler(&log, nil)))))
	}
	held, err := nodes[0].Lock(bounded(t), heldName)
	must(t, err)
	defer held.Unlock() //nolint:errcheck // checked below; this lets a failed test close at once
	before, addr, began := liveHeap(), ports[0].addr(), time.Now()

	idle := make([]rawConn, 100)
	for i := range idle {
		idle[i] = dial(t, transport.TCP{}, addr)
	}
	knockWithoutTheSecret(t, addr)
	sent := babbleWithTheSecret(t, addr)
	for _, w := range idle {
		w.refused(nil)
	}

	must(t, held.Err())
	if _, err := nodes[1].TryLock(bounded(t), heldName); !errors.Is(err, peerlock.ErrLocked) {
		t.Errorf("another node's TryLock: %v", err)
	}
	grown, lines := liveHeap()-before, strings.Count(log.String(), "\n")-strings.Count(log.String(), "level=INFO")
	t.Logf("%d MiB sent, %d KiB kept, %d bad frames, %d lines logged",
		sent>>20, grown>>10, nodes[0].Status().BadFrames, lines)
	if grown > 24<<20 {
		t.Errorf("the heap grew by %d MiB", grown>>20)
	}
	histories := strings.Count(log.String(), "another node knows a different history")
	most := 1 + int(time.Since(began)/time.Minute)
	if lines-histories > most || histories > most || !strings.Contains(log.String(), "secret") {
		t.Errorf("want one line a minute about the secret, as many about forged histories, and got:\n%s", log.String())
	}
	must(t, held.Unlock())
	next, err := nodes[1].Lock(bounded(t), heldName)
	must(t, err)
	must(t, next.Unlock())
}

func knockWithoutTheSecret(t *testing.T, addr string) {
	// It accepts the node, so the refusal is the node's.
	wrong, err := transport.SecureWithSecret(transport.TCP{}, "not "+secret, secret)
	must(t, err)
	for i := range uint64(20) {
		w := dial(t, wrong, addr)
		_, _ = w.Write(hello(stranger)) // the refusal may come first
		if n, err := w.Read(make([]byte, 1)); n > 0 || err == nil {
			t.Fatal("a wrong secret was answered")
		}
		for _, data := range [][]byte{
			hello(stranger),
			[]byte("GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"),
			append([]byte("\x16\x03\x01\xff\xff"), randomTape(i, 1<<16)...), // an oversized TLS record
			randomTape(i, 1<<16),
		} {
			dial(t, transport.TCP{}, addr).refused(data)
		}
	}
}

// babbleWithTheSecret returns the number of bytes that it sent in frames.
func babbleWithTheSecret(t *testing.T, addr string) (sent int) {
	right, err := transport.SecureWithSecret(transport.TCP{}, secret)
	must(t, err)
	dial(t, right, addr).refused([]byte("GET / HTTP/1.1\r\n\r\n"))
	greet(t, right, addr, stranger).refused(header(mesh.MaxFrame + 1))
	greet(t, right, addr, stranger).refused(header(-1))

	// The node hangs up on silence, so all frames are made before the connection.
	w := greet(t, right, addr, stranger<<1)
	answer := w.ping(0, wire.Ping{TTL: ttl})
	view := answer.News
	w.Close()
	hollow := hollowPacket(view.Cluster, 1)
	frames := [][]byte{
		bytes.Repeat([]byte{0x91}, mesh.MaxFrame),          // arrays within arrays
		bytes.Repeat([]byte{0xd4, 0}, mesh.MaxFrame/2),     // extensions within extensions
		[]byte("\x96\x00\x00\x00\x00\xdd\xff\xff\xff\xff"), // four billion elements
		randomTape(0, mesh.MaxFrame),
		encode(t, &hollow),
	}
	early := futureData(answer.From.Incarnation, strings.Repeat("x", 1<<20))
	frame := encode(t, &wire.Envelope{Cluster: view.Cluster, From: peer.Process{Incarnation: stranger}, Data: early})
	frames = append(frames, slices.Repeat([][]byte{frame}, 48)...)
	for g := (&generator{tape: randomTape(1, 50_000), view: view, from: stranger}); len(g.tape) > 0; {
		frames = append(frames, encode(t, g.envelope()))
	}
	w = greet(t, right, addr, stranger)
	for _, frame := range frames {
		w.send(frame)
		sent += len(frame)
	}
	w.ping(0, wire.Ping{TTL: ttl})
	w.refused(header(-1))
	return sent
}
