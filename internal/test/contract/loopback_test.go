package contract

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
	"github.com/peerlock/peerlock/store"
	"github.com/peerlock/peerlock/transport"
)

// To the member, a holder that is cut off is like one that is paused.
func TestAFoundingOnLoopbackWaitsForAPausedHolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := transport.NewNetwork()
		start := func(host string, opts ...peerlock.Option) *peerlock.Node {
			return open(t, append(opts, peerlock.WithPeers("a=127.0.0.1:7400"),
				peerlock.WithTransport(network.Host(host)), peerlock.WithLogger(slog.New(slog.DiscardHandler)))...)
		}
		blank := func() *peerlock.Node {
			return start("127.0.0.1", peerlock.WithID("a"), peerlock.WithStore(store.NewMemory()))
		}
		member := blank()
		held, err := start("holder", peerlock.AsClient()).Lock(t.Context(), "x")
		Must(t, err)

		network.Cut("holder", "127.0.0.1")
		Must(t, member.Close())
		member = blank()
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		if _, err = member.Lock(ctx, "x"); err == nil {
			t.Fatal("two holders")
		}
		Says(t, err, "waits 5s", "in case a lock from before is still held")
		Must(t, held.Err())

		next, err := member.Lock(t.Context(), "x")
		Must(t, err)
		if !errors.Is(held.Err(), peerlock.ErrLost) {
			t.Errorf("two holders: the first says %v", held.Err())
		}
		Must(t, next.Unlock())
	})
}
