package port

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/internal/cluster/fleet"
	"github.com/peerlock/peerlock/internal/host/mesh"
	"github.com/peerlock/peerlock/transport"
)

// Config describes a replica's port. None of its functions may block for long.
type Config struct {
	Self fleet.Host
	// Listener is nil for a replica that runs no member. The port closes it.
	Listener net.Listener

	Answer func(fleet.Question) fleet.Answer
	Locate func() Location

	// Refused is told why a caller was, and Distrusted that the secret at either end of a call differed.
	Refused    func(error)
	Distrusted func()
}

// A Port is a replica's end of all calls. It neither accepts nor dials before [Port.Open].
// It is safe for concurrent use.
type Port struct {
	Dialer
	cfg     Config
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
	member  atomic.Pointer[listener]
}

// New returns a port that is not yet open.
func New(cfg Config) *Port {
	p := &Port{cfg: cfg}
	p.refused = cfg.Distrusted
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// Open starts the port. It dials with base and listens with the configured listener, each as secure wraps them.
func (p *Port) Open(base transport.Transport, secure func(transport.Transport) transport.Transport) {
	t := secure(bound{base, p.cfg.Listener})
	p.base.Store(&t)
	if p.cfg.Listener == nil {
		return
	}
	l, _ := t.Listen("") // which is open already
	p.workers.Go(func() {
		mesh.Accept(p.ctx, l.Accept, p.serve, func(err error) {
			if errors.Is(err, transport.ErrAuth) {
				p.cfg.Distrusted()
			}
			p.cfg.Refused(err)
		})
	})
}

// bound is a Transport whose listener is already open.
type bound struct {
	transport.Transport
	listener net.Listener
}

func (b bound) Listen(string) (net.Listener, error) { return b.listener, nil }

// Close closes the listener and the calls that no member has taken.
func (p *Port) Close() (err error) {
	p.cancel()
	if p.cfg.Listener != nil {
		err = p.cfg.Listener.Close()
	}
	p.workers.Wait()
	return err
}

// serve answers a call, and reports whether the member has taken it.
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
	r := reply{Self: p.cfg.Self}
	switch req.Purpose {
	case join:
		if member := p.memberOf(req.Generation); member != nil {
			r.Joined = true
			return write(c, "", &r) == nil && member.offer(p.ctx, c), nil
		}
	case locate:
		r.Location = p.cfg.Locate()
	case ask:
		r.Answer = p.cfg.Answer(req.Question)
	case probe:
		r.Trouble = p.callBack(req.From)
	}
	return false, write(c, "", &r)
}

func (p *Port) callBack(h fleet.Host) (trouble string) {
	ctx, cancel := context.WithTimeout(p.ctx, callTime*3/5)
	defer cancel()
	back, err := p.exchange(ctx, h.Addr, request{Purpose: locate})
	switch {
	case err != nil:
		return err.Error()
	case back.Self != h:
		return fmt.Sprintf("%q answers there", back.Self.ID)
	}
	return ""
}

// Ask puts a question to the host that it names.
func (p *Port) Ask(ctx context.Context, q fleet.Question) (fleet.Answer, error) {
	r, err := p.exchange(ctx, q.Host.Addr, request{Purpose: ask, Question: q})
	return r.Answer, err
}

// Probe has another replica dial this one, and returns what went wrong there, if anything.
func (p *Port) Probe(ctx context.Context, by fleet.Host) (trouble string, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	r, err := p.exchange(ctx, by.Addr, request{Purpose: probe, From: p.cfg.Self})
	return r.Trouble, err
}

// memberOf returns the listener of the replica's member, if that is of the generation.
func (p *Port) memberOf(generation uint64) *listener {
	if l := p.member.Load(); l != nil && l.generation == generation {
		return l
	}
	return nil
}
