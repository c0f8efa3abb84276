package replica

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/internal/host/mtls"
	"github.com/peerlock/peerlock/registry"
	"github.com/peerlock/peerlock/transport"
)

const (
	secretPoll = 15 * time.Second // between a member's looks at the secret
	secretGap  = time.Second / 4  // the least time between two looks
)

// A secret keeps the generated one, which is the plain text of a record of its own. Whoever changes that
// record changes the secret: the members take it up and, one by one, end the connections made under the last.
// Every other replica reads it when it is next refused. An empty record is filled with a new secret.
type secret struct {
	replica *Replica
	opened  bool // only the read of the cluster's record that is under way uses this
	current atomic.Pointer[credentials]
	stale   chan struct{}
	unfit   atomic.Bool // it must be replaced
}

type credentials struct {
	text       string
	config     *tls.Config
	generation *mtls.Generation
}

// open opens the replica's port once it can be secured. A client can't while no replica has made the secret.
func (s *secret) open() error {
	r := s.replica
	switch {
	case s.opened:
		return nil
	case !r.cfg.GeneratesSecret():
		r.Open(r.cfg.Transport, r.cfg.Secure)
	default:
		if err := s.read(); err != nil || s.current.Load() == nil {
			return err
		}
		r.Open(r.cfg.Transport, s.secure)
		r.workers.Go(s.watch)
	}
	s.opened = true
	return nil
}

func (s *secret) secure(t transport.Transport) transport.Transport {
	return mtls.Secure(t, func() (*tls.Config, *mtls.Generation) {
		c := s.current.Load()
		return c.config, c.generation
	})
}

// doubt has the secret read again, and never blocks.
func (s *secret) doubt() {
	select {
	case s.stale <- struct{}{}:
	default:
	}
}

// replace has a new secret made, and never blocks.
func (s *secret) replace() {
	s.unfit.Store(true)
	s.doubt()
}

// watch reads the secret again when it is in doubt, and on a member now and then, until the replica has left.
func (s *secret) watch() {
	r := s.replica
	for {
		select {
		case <-s.stale:
		case <-time.After(secretPoll):
			if !r.state.Load().runsMember && !s.unfit.Load() {
				continue
			}
		case <-r.ctx.Done():
			return
		}
		_ = s.read() // the machine's own calls tell of a registry that fails
		select {
		case <-time.After(secretGap):
		case <-r.ctx.Done():
		}
	}
}

// read takes up the registry's secret, and writes one if that has none. A member puts its own back if the whole
// record is gone, so that emptying the registry turns no client out.
func (s *secret) read() error {
	r, old := s.replica, s.current.Load()
	records := bounded{r.cfg.Registry}
	value, version, err := records.Get(r.ctx, secretKey)
	if err != nil {
		return fmt.Errorf("can't read the secret: %w", err)
	}
	text, unfit := strings.TrimSpace(string(value)), s.unfit.Load()
	if (text == "" || unfit) && r.cfg.MayVote {
		text = rand.Text()
		if version == "" && old != nil && !unfit && r.state.Load().runsMember {
			text = old.text
		}
		if _, err = records.Swap(r.ctx, secretKey, version, []byte(text)); errors.Is(err, registry.ErrConflict) {
			return s.read()
		} else if err != nil {
			return fmt.Errorf("can't write the secret: %w", err)
		}
		s.unfit.CompareAndSwap(unfit, false)
	}
	if text == "" || old != nil && old.text == text {
		return nil
	}
	config, err := mtls.FromSecret(text)
	if err != nil {
		return fmt.Errorf("empty the record %q, so that a new secret is made: %w", secretKey, err)
	}
	s.current.Store(&credentials{text, config, new(mtls.Generation)})
	if old != nil {
		old.generation.End()
		r.cfg.Client.Redial()
	}
	return nil
}
