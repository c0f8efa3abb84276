// Package mesh carries frames between processes over a Transport. It keeps
// connections up, and promises no more than datagrams do: a frame arrives whole
// or not at all, and frames on different connections may overtake each other.
//
// Its goroutines: one accepts; one for each kept address connects and then reads;
// one makes each dial or detour; one reads each accepted connection; and one writes
// whatever each connection's senders don't write themselves, through a [Batch].
package mesh

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/peerlock/peerlock/transport"
)

// Config describes one process's end of the mesh.
type Config struct {
	Transport   transport.Transport
	Listen      string        // "" for a client, which opens no port
	Incarnation uint64        // random, and new each time a node starts
	ID          string        // names this process in messages; at most 128 bytes
	Timeout     time.Duration // a handshake, silent connection or extra dial is given up after this
	MinSetup    time.Duration // but a dial or handshake gets at least this
	Handler     Handler
}

// A Handler is told what happens. Its methods are called concurrently, with no
// lock held, and may call any method of the Mesh but Close. For any one incarnation,
// Up and Down come in order, and Frames only between them.
type Handler interface {
	// Frames gets all the whole frames of one read, valid only during the call.
	Frames(from uint64, frames [][]byte)
	// Up follows the handshake of every connection, dialled or accepted.
	Up(incarnation uint64)
	// Down means that the last connection to that process is gone.
	Down(incarnation uint64)
	// Trouble gets the result of each dial of a kept address, nil for success.
	// With addr "" it tells why callers are refused, once in 10 s at most.
	Trouble(addr string, err error)
}

// A Mesh is one process's connections. It is safe for concurrent use, and only
// Close ever waits.
type Mesh struct {
	cfg      Config
	listener net.Listener    // nil for a client
	ctx      context.Context // ends, under mu, when Close is called
	cancel   context.CancelFunc
	workers  sync.WaitGroup
	limiter  limiter
	serial   atomic.Uint64 // handshakes so far
	sent     traffic

	lastRefusal atomic.Pointer[time.Time] // when the Handler was last told of one

	mu      sync.RWMutex
	started bool
	dialers map[string]*dialer
	peers   map[uint64]*peer
}

type traffic struct{ frames, bytes atomic.Uint64 }

// New opens the port, if there is one, and starts nothing.
func New(cfg Config) (*Mesh, error) {
	if len(cfg.ID) > maxID {
		return nil, fmt.Errorf("the ID has %d bytes: use at most %d", len(cfg.ID), maxID)
	}
	cfg.Timeout = clampTimeout(cfg.Timeout)
	m := &Mesh{cfg: cfg, dialers: map[string]*dialer{}, peers: map[uint64]*peer{}}
	m.limiter.slots = semaphore.NewWeighted(maxConnections)
	if cfg.Listen != "" {
		var err error
		if m.listener, err = cfg.Transport.Listen(cfg.Listen); err != nil {
			return nil, err
		}
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	return m, nil
}

// Start begins accepting and dialling. The Handler is not called before.
func (m *Mesh) Start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.started || m.ctx.Err() != nil {
		return
	}
	m.started = true
	if m.listener != nil {
		m.workers.Go(m.accept)
	}
	for _, d := range m.dialers {
		m.workers.Go(d.maintain)
	}
}

// Send queues a copy of frame for a process. It drops the frame if there is no
// connection, the queue is full, or the frame is empty or over [MaxFrame].
// With a batch, the frame may wait until that is flushed.
func (m *Mesh) Send(batch *Batch, incarnation uint64, frame []byte) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if p := m.peers[incarnation]; p != nil && len(p.conns) > 0 {
		p.conns[0].out.send(frame, batch)
	}
}

// SendTo is like Send, over the connection dialled to a kept address.
func (m *Mesh) SendTo(addr string, frame []byte) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if d := m.dialers[addr]; d != nil {
		if c := d.route(); c != nil {
			c.out.send(frame, nil)
		}
	}
}

// Traffic returns what has been sent so far, with keep-alives and frame headers
// but without handshakes or the Transport's own overhead.
func (m *Mesh) Traffic() (frames, bytes uint64) {
	return m.sent.frames.Load(), m.sent.bytes.Load()
}

// Close gives queued frames 100 ms to leave, closes everything and waits for
// the goroutines. They may still call the Handler meanwhile, so the caller must
// hold no lock that the Handler takes. Later calls only wait.
func (m *Mesh) Close() error {
	m.mu.Lock()
	first := m.ctx.Err() == nil
	m.cancel()
	m.mu.Unlock()
	var err error
	if first && m.listener != nil {
		err = m.listener.Close()
	}
	m.workers.Wait()
	return err
}
