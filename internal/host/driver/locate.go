package driver

import (
	"context"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/node"
)

// locateGap is the time between a plain client's questions to the replicas in its peer list.
const locateGap = 250 * time.Millisecond

// foundReplica notes that a replica answers at an address of the peer list.
func (h *hosting) foundReplica() {
	select {
	case h.listed <- struct{}{}:
	default:
	}
}

// locate has a client whose peer list leads to replicas ask them in turn where the members are, whenever it has
// no session, until the machine has closed.
func (d *Driver) locate() error {
	select {
	case <-d.hosting.listed:
	case <-d.finished:
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	var asking sync.WaitGroup
	defer asking.Wait()
	defer cancel()
	for turn := 0; ; turn++ {
		if !(tenant{d}).Outlook().Serving {
			asking.Go(func() { d.locateAt(ctx, d.config.Peers[turn%len(d.config.Peers)].Addr) })
		}
		select {
		case <-time.After(locateGap):
		case <-d.finished:
			return nil
		}
	}
}

// locateAt follows what one replica says. A client that has a session may have asked a stranger, so it stays.
func (d *Driver) locateAt(ctx context.Context, addr string) {
	ctx, cancel := context.WithTimeout(ctx, 8*locateGap)
	defer cancel()
	at, err := d.hosting.dialer.Locate(ctx, addr)
	if err != nil || at.Generation == 0 || len(at.Members) > view.MaxMembers {
		return
	}
	tenant{d}.Do(func(n *node.Node) {
		if n.Session() == 0 || n.Fleet().Generation() == at.Generation {
			d.hosting.dialer.Follow(at.Generation)
			n.Fleet().Follow(at.Generation, at.Members)
		}
	})
}
