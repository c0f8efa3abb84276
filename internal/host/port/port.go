package port

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/cluster/slots"
	"github.com/peerlock/peerlock/internal/host/mesh"
	"github.com/peerlock/peerlock/transport"
)

// Config describes a replica's port.
type Config struct {
	Self slots.Host
	// Listener is nil for a replica that takes no slots. The port closes it.
	Listener net.Listener

	// Note is told of each note, Changed that the guests or hosts may have changed, and
	// Refused why a caller was. None may block for long.
	Note    func(slots.Note)
	Changed func()
	Refused func(error)
}

// A Port is a replica's end of all calls. It neither accepts nor dials before [Port.Use].
// It is safe for concurrent use.
type Port struct {
	Dialer
	cfg     Config
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	// These are guarded by the Dialer's mutex.
	listener net.Listener
	members  [slots.Count]*listener
	guests   []*guest
}

// New returns a port that is not yet in use.
func New(cfg Config) *Port {
	p := &Port{cfg: cfg}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// Use starts the port, or changes its secret. It dials with base and listens with the
// configured listener, each as secure wraps them.
func (p *Port) Use(base transport.Transport, secure func(transport.Transport) (transport.Transport, error)) error {
	t, err := secure(bound{base, p.cfg.Listener})
	if err != nil {
		return err
	}
	l, err := t.Listen("")
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.base == nil && p.cfg.Listener != nil {
		p.workers.Go(func() { mesh.Accept(p.ctx, p.accept, p.serve, p.cfg.Refused) })
	}
	p.base, p.listener = t, l
	return nil
}

// bound is a Transport whose listener is already open.
type bound struct {
	transport.Transport
	listener net.Listener
}

func (b bound) Listen(string) (net.Listener, error) { return b.listener, nil }

func (p *Port) accept() (net.Conn, error) {
	p.mu.Lock()
	l := p.listener
	p.mu.Unlock()
	return l.Accept()
}

// Close closes the listener and the calls that no member has taken.
func (p *Port) Close() (err error) {
	if p.cancel(); p.cfg.Listener != nil {
		err = p.cfg.Listener.Close()
	}
	p.workers.Wait()
	return err
}

// serve answers a call, and reports whether a member has taken it.
func (p *Port) serve(c net.Conn) (taken bool, err error) {
	_ = c.SetDeadline(time.Now().Add(callTime)) // if this fails, so does the read
	var start [len(magic)]byte
	if _, err := io.ReadFull(c, start[:]); err != nil {
		return false, err
	}
	if string(start[:]) != magic {
		return false, mesh.Redirect(c, start[:], p.cfg.Self.ID)
	}
	var req request
	if err := read(c, &req); err != nil {
		return false, err
	}
	r := reply{Self: p.cfg.Self, Hosts: p.Hosts()}
	switch req.Purpose {
	case join:
		if member := p.member(req.Slot); member != nil {
			r.Joined = true
			return write(c, "", &r) == nil && member.offer(p.ctx, p.welcome(c, req.From)), nil
		}
	case tell:
		p.cfg.Note(req.Note)
	case probe:
		ctx, cancel := context.WithTimeout(p.ctx, callTime*3/5)
		defer cancel()
		if back, err := p.exchange(ctx, req.From.Addr, request{Purpose: locate}); err != nil {
			r.Trouble = err.Error()
		} else if back.Self != req.From {
			r.Trouble = fmt.Sprintf("%q answers there", back.Self.ID)
		}
	}
	return false, write(c, "", &r)
}

// Tell tries to deliver a note.
func (p *Port) Tell(ctx context.Context, to slots.Host, n slots.Note) error {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	_, err := p.exchange(ctx, to.Addr, request{Purpose: tell, Note: n})
	return err
}

// Probe has another replica dial this one, and returns what went wrong there, if anything.
func (p *Port) Probe(ctx context.Context, by slots.Host) (trouble string, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	r, err := p.exchange(ctx, by.Addr, request{Purpose: probe, From: p.cfg.Self})
	return r.Trouble, err
}

// A guest is a connection from the client of a replica that takes slots.
type guest struct {
	net.Conn
	host slots.Host
	port *Port
}

func (p *Port) welcome(c net.Conn, from slots.Host) net.Conn {
	if from.Addr == "" {
		return c
	}
	defer p.cfg.Changed()
	p.mu.Lock()
	defer p.mu.Unlock()
	g := &guest{c, from, p}
	p.guests = append(p.guests, g)
	return g
}

func (g *guest) Close() error {
	p := g.port
	p.mu.Lock()
	p.guests = slices.DeleteFunc(p.guests, func(other *guest) bool { return other == g })
	p.mu.Unlock()
	p.cfg.Changed()
	return g.Conn.Close()
}

// Guests returns the replicas that take slots and are connected to one here, oldest first.
func (p *Port) Guests() (hosts []slots.Host) {
	p.mu.Lock()
	defer p.mu.Unlock()
	seen := make(map[slots.Host]bool, len(p.guests))
	for _, g := range p.guests {
		if !seen[g.host] {
			seen[g.host], hosts = true, append(hosts, g.host)
		}
	}
	return hosts
}

func (p *Port) member(slot int) *listener {
	p.mu.Lock()
	defer p.mu.Unlock()
	if slot < 0 || slot >= slots.Count {
		return nil
	}
	return p.members[slot]
}
