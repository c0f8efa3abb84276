package peerlock

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/group"
	"github.com/peerlock/peerlock/internal/mesh"
	"github.com/peerlock/peerlock/ring"
	"github.com/peerlock/peerlock/transport"
)

const defaultTTL = 5 * time.Second

// A config is the options once checked, with the defaults filled in.
type config struct {
	options
	peers        []group.Member
	settings     group.Settings
	overTCP      bool
	loopbackOnly bool
}

// newConfig touches neither disk nor network.
func newConfig(opts []Option) (*config, error) {
	c := &config{options: options{ttl: defaultTTL}}
	for _, opt := range opts {
		if opt != nil {
			opt(&c.options)
		}
	}
	c.logger = cmp.Or(c.logger, slog.Default())
	switch c.transport.(type) {
	case nil, transport.TCP, *transport.TCP:
		c.transport, c.overTCP = mesh.Direct(), true
	}
	for _, check := range []func() error{c.checkPeers, c.checkID, c.checkMember, c.checkSettings, c.secure} {
		if err := check(); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *config) checkPeers() (err error) {
	c.peers, err = parsePeers(c.options.peers, c.client)
	return err
}

func (c *config) checkID() error {
	if c.id = strings.TrimSpace(c.id); c.id == "" {
		host, err := os.Hostname()
		if err != nil {
			return fmt.Errorf("no ID; set one with WithID: %w", err)
		}
		if c.id = host; c.client {
			c.id = fmt.Sprintf("%.100s-%08x", host, rand.Uint32())
		}
	}
	return checkID(c.id)
}

func (c *config) checkMember() error {
	if c.client {
		c.listen = ""
		return nil
	}
	self := slices.IndexFunc(c.peers, func(m group.Member) bool { return m.ID == c.id })
	if self < 0 {
		var ids []string
		for _, m := range c.peers {
			ids = append(ids, m.ID)
		}
		return fmt.Errorf("this node's ID, %q, is not among the peers %q; choose one with WithID, list it in WithPeers, or use AsClient", c.id, ids)
	}
	if c.dataDir = strings.TrimSpace(c.dataDir); c.dataDir == "" && c.store == nil {
		return errors.New("a member needs a data directory; set one with WithDataDir, or use AsClient")
	}
	if c.listen = strings.TrimSpace(c.listen); c.listen == "" {
		c.listen = c.peers[self].Addr
		if host, port, _ := net.SplitHostPort(c.listen); c.overTCP && !onLoopback(c.listen) && net.ParseIP(host) == nil {
			c.listen = ":" + port
		}
	}
	if _, _, err := net.SplitHostPort(c.listen); err != nil {
		return fmt.Errorf("the address to listen on, %q, is malformed; give WithListen host:port or :port", c.listen)
	}
	return nil
}

func (c *config) checkSettings() error {
	if c.ttl < group.MinTTL {
		return fmt.Errorf("a TTL of %v is too small to renew; give WithTTL at least %v, such as 5*time.Second", c.ttl, group.MinTTL)
	}
	if c.ttl > group.MaxTTL {
		return fmt.Errorf("a TTL of %v is over the limit of %v; locks are renewed for as long as they are held, so give WithTTL a few seconds", c.ttl, group.MaxTTL)
	}
	if !c.client { // a client takes the cluster's
		c.algorithm, c.election = cmp.Or(c.algorithm, new(Algorithm)), cmp.Or(c.election, new(Election))
	}
	var errs []error
	if c.algorithm != nil {
		c.settings.Algorithm, errs = c.algorithm.String(), append(errs, algorithms.check(int(*c.algorithm)))
	}
	if c.election != nil {
		c.settings.Election, errs = c.election.String(), append(errs, elections.check(int(*c.election)))
	}
	count := func(option string, given *int, most int) int {
		if given == nil {
			return 0
		}
		if *given < 1 || *given > most {
			errs = append(errs, fmt.Errorf("%s(%d) is out of range; give 1 to %d, or leave it out", option, *given, most))
		}
		return *given
	}
	c.settings.Replicas = count("WithReplicas", c.replicas, group.MaxMembers)
	c.settings.VirtualNodes = count("WithVirtualNodes", c.virtualNodes, ring.MaxVirtualNodes)
	return errors.Join(errs...)
}

func (c *config) secure() (err error) {
	switch secret := c.secrets != nil; {
	case secret && c.useTLS || c.insecure && (secret || c.useTLS):
		return errors.New("WithSecret, WithTLS and WithInsecure contradict each other; use one")
	case secret:
		c.transport, err = transport.SecureWithSecret(c.transport, c.secrets[0], c.secrets[1:]...)
	case c.useTLS:
		c.transport, err = transport.Secure(c.transport, c.tls)
	case c.overTCP && !c.insecure:
		c.loopbackOnly = true
		for _, m := range c.peers {
			if !onLoopback(m.Addr) {
				return errExposed(m.Addr)
			}
		}
		if !c.client && !onLoopback(c.listen) {
			return errExposed(c.listen)
		}
	}
	return err
}

func errExposed(addr string) error {
	return fmt.Errorf("%s is not on loopback, so anyone who reaches it could take or break locks; use WithSecret or WithTLS, or WithInsecure to allow that", addr)
}

func (c *config) storeName() string {
	if c.store != nil {
		return "the store"
	}
	return fmt.Sprintf("the data directory %q", c.dataDir)
}
