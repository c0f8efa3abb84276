// Package mtls runs mutual TLS over a transport, from a secret or from certificates.
package mtls

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/host/nowait"
)

// ErrAuth is wrapped by the error of a stream whose two ends don't accept each other.
var ErrAuth = errors.New("authentication failed")

// unexpectedMessage is a whole TLS record: a fatal alert of that name.
const unexpectedMessage = "\x15\x03\x03\x00\x02\x02\x0a"

// A Transport is that of package transport, which imports this one.
type Transport interface {
	Listen(addr string) (net.Listener, error)
	Dial(ctx context.Context, addr string) (net.Conn, error)
}

type listedAddrKey struct{}

// WithListedAddr returns the context for a dial whose peer must have the name in addr.
func WithListedAddr(ctx context.Context, addr string) context.Context {
	return context.WithValue(ctx, listedAddrKey{}, addr)
}

// ListedAddr returns the address given to [WithListedAddr], or else addr.
func ListedAddr(ctx context.Context, addr string) string {
	if listed, ok := ctx.Value(listedAddrKey{}).(string); ok {
		return listed
	}
	return addr
}

// A Source returns the config for a new stream, and the generation that it belongs to.
type Source func() (*tls.Config, *Generation)

// Secure returns t under TLS. It calls source for each new stream, so credentials can be
// renewed while it runs.
func Secure(t Transport, source Source) Transport { return secured{t, source} }

type secured struct {
	inner  Transport
	source Source
}

// tune gives cfg the settings of every secured stream, and returns it.
func tune(cfg *tls.Config) *tls.Config {
	cfg.MinVersion = tls.VersionTLS13
	cfg.SessionTicketsDisabled = true      // a resumed session would skip some checks
	cfg.DynamicRecordSizingDisabled = true // small records cost a system call each
	return cfg
}

func (s secured) Listen(addr string) (net.Listener, error) {
	l, err := s.inner.Listen(addr)
	if err != nil {
		return nil, err
	}
	return securedListener{l, s.source}, nil
}

func (s secured) Dial(ctx context.Context, addr string) (net.Conn, error) {
	cfg, generation := s.source()
	if cfg.ServerName == "" {
		name, _, err := net.SplitHostPort(ListedAddr(ctx, addr))
		if err != nil {
			return nil, err
		}
		cfg = cfg.Clone()
		cfg.ServerName = name
	}
	raw, err := s.inner.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	c := tls.Client(nowait.Wrap(raw), cfg)
	if err := c.HandshakeContext(ctx); err != nil {
		_ = raw.Close()
		return nil, explain(err)
	}
	return newConn(c, generation), nil
}

type securedListener struct {
	net.Listener
	source Source
}

// Accept leaves the handshake to the stream's first Read or Write, so that a
// silent caller holds up nobody else.
func (l securedListener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	cfg, generation := l.source()
	return newConn(tls.Server(nowait.Wrap(raw), cfg), generation), nil
}

type securedConn struct {
	*tls.Conn
	generation *Generation
	grace      time.Duration // by which it outlives the generation
}

func newConn(c *tls.Conn, g *Generation) securedConn { return securedConn{c, g, rand.N(DrainTime)} }

func (c securedConn) Read(b []byte) (int, error) {
	if err := c.handshake(); err != nil {
		return 0, err
	}
	n, err := c.Conn.Read(b)
	if c.generation.endedFor(c.grace) { // checked after the read, which may have waited long
		return 0, errDrained
	}
	if err != nil && isAlert(err) {
		err = explain(err)
	}
	return n, err
}

func (c securedConn) Write(b []byte) (int, error) {
	if err := c.handshake(); err != nil {
		return 0, err
	}
	return c.Conn.Write(b)
}

// Beneath implements [nowait.Layer]. Once the handshake is done, package tls holds its lock for
// writing only around writes to that stream.
func (c securedConn) Beneath() net.Conn { return c.NetConn() }

// Close skips TLS's goodbye, which waits seconds for a peer that isn't reading.
func (c securedConn) Close() error { return c.NetConn().Close() }

func (c securedConn) handshake() error {
	err := c.Handshake()
	if err == nil {
		return nil
	}
	// crypto/tls hangs up on plain text without a word. An alert lets the
	// caller work out why.
	if plain := (tls.RecordHeaderError{}); errors.As(err, &plain) && plain.Conn != nil {
		_, _ = io.WriteString(plain.Conn, unexpectedMessage)
	}
	return explain(err)
}

// isAlert reports whether err is a TLS alert from the other end.
func isAlert(err error) bool {
	var op *net.OpError
	return errors.As(err, &op) && op.Op == "remote error"
}

// explain names the cause of a failed handshake, unless the network is to blame.
func explain(err error) error {
	broken := errors.As(err, new(net.Error)) || errors.Is(err, context.Canceled) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	var invalid x509.CertificateInvalidError
	isInvalid := errors.As(err, &invalid)
	switch {
	case errors.As(err, new(tls.RecordHeaderError)):
		return fmt.Errorf("%w: this node uses TLS and the peer does not; "+
			"check its port, and give every node the same secret or TLS settings (%w)", ErrAuth, err)
	case broken && !isAlert(err):
		return err
	case isInvalid && invalid.Reason == x509.Expired:
		return fmt.Errorf("%w: the peer's certificate is out of date; renew it, or correct the clock (%w)",
			ErrAuth, err)
	case isInvalid && invalid.Reason == x509.IncompatibleUsage:
		return fmt.Errorf("%w: the peer's certificate has the wrong extended key usage; "+
			"a member's needs serverAuth and clientAuth, and a client's clientAuth (%w)", ErrAuth, err)
	// Package tls does not export an alert's type.
	case isAlert(err) && strings.HasSuffix(err.Error(), "expired certificate"):
		return fmt.Errorf("%w: the peer finds this node's certificate out of date; "+
			"renew it, or correct the clock (%w)", ErrAuth, err)
	}
	return fmt.Errorf("%w: the secret or certificate differs; "+
		"give every node the same secret, or a certificate that the others trust (%w)", ErrAuth, err)
}
