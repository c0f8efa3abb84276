// Package config checks a node's options, and says what is wrong with them and how to
// mend it. It reads the files of secrets and certificates, and does not touch the network.
package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/host/credentials"
	"github.com/peerlock/peerlock/registry"
	"github.com/peerlock/peerlock/ring"
	"github.com/peerlock/peerlock/store"
	"github.com/peerlock/peerlock/transport"
)

// DefaultTTL is the lease of a node that asks for no other.
const DefaultTTL = 5 * time.Second

// Options are as the user gave them. A nil pointer means that one was not given.
type Options struct {
	ID, Listen, DataDir    string
	PeerLists              []string
	Client, Insecure       bool
	InProcess              bool
	Algorithm, Election    string
	Preemption             bool
	TTL                    time.Duration
	Replicas, VirtualNodes *int
	Secrets                []string
	TLS                    *tls.Config
	UseTLS                 bool
	Transport              transport.Transport
	Store                  store.Store
	Logger                 *slog.Logger
	Tracer                 Tracer
	Started                func(Faults) // set by package peerlocktest
	RegistryOptions

	// Security is from a [Setup], and counts unless Secrets, UseTLS or Insecure is set.
	Security Security

	fromEnv bool
	envErr  error
}

// A Config is the options once checked, with the defaults filled in.
type Config struct {
	Options
	Peers    []view.Member
	Settings view.Settings
	Replica
	Hosted

	// Credentials is nil unless the options give a secret or certificates.
	Credentials *credentials.Keeper

	// JobRegistry is where a member that a replica runs keeps the jobs' records. It is nil on any other node.
	JobRegistry registry.Registry

	// FoundingWait is how long a blank member waits for the leases of its predecessor.
	FoundingWait time.Duration
	TokenLead    time.Duration // see [Fresh]

	loopbackOnly bool // plain TCP is allowed only because it stays there
	overTCP      bool
}

// New checks the options.
func New(o Options) (*Config, error) {
	if o.envErr != nil {
		return nil, o.envErr
	}
	c, err := newConfig(o)
	if err != nil && o.fromEnv {
		err = errors.New(nameVariables.Replace(err.Error()))
	}
	return c, err
}

func newConfig(o Options) (*Config, error) {
	err := errors.Join(checkChoice(catalog.AlgorithmNames, o.Algorithm), checkChoice(catalog.ElectionNames, o.Election))
	if err != nil {
		return nil, err
	}
	if o.InProcess {
		return newInProcess(o)
	}
	if o.UseRegistry {
		return newReplica(o)
	}
	if o.RegistryLease != nil || o.RegistryGrace != nil || strings.TrimSpace(o.Advertise) != "" {
		return nil, errors.New("WithRegistryGrace, WithRegistryLease and WithAdvertise apply only with WithRegistry; " +
			"a member's address is its entry in WithPeers")
	}
	peers, err := parsePeers(o.PeerLists, o.Client)
	if err != nil {
		return nil, err
	}
	c := &Config{Options: o, Peers: peers}
	c.fillIn()
	err = cmp.Or(c.checkID(), c.checkMember(), c.checkSettings(), c.loadCredentials(!c.Client), c.secure())
	if err != nil {
		return nil, err
	}
	if test, fresh := o.Transport.(Fresh); fresh {
		c.TokenLead = test.TokenLead
	} else {
		c.FoundingWait = max(c.TTL, listenTime)
	}
	return c, nil
}

func checkChoice(choices catalog.Choices, name string) error {
	if name == "" {
		return nil
	}
	return choices.Parse(name, new(int))
}

func (c *Config) fillIn() {
	c.Logger = cmp.Or(c.Logger, slog.Default())
	switch c.Transport.(type) {
	case nil, transport.TCP, *transport.TCP:
		c.Transport, c.overTCP = transport.TCP{}, true
	}
}

// listenTime is long enough for the nodes of an earlier cluster to dial a blank member.
const listenTime = time.Second

// Fresh marks a test's network, on which there has been no earlier cluster to wait for.
type Fresh struct {
	transport.Transport
	// TokenLead is how far tokens are ahead of the time of day, which in fake time is long ago.
	TokenLead time.Duration
}

func (c *Config) checkID() error {
	c.ID = strings.TrimSpace(c.ID)
	if c.ID == "" {
		host, err := os.Hostname()
		if err != nil {
			return fmt.Errorf("no ID; set one with WithID: %w", err)
		}
		c.ID = host
		if c.Client {
			c.ID = fmt.Sprintf("%.100s-%08x", host, rand.Uint32())
		}
	}
	return CheckID(c.ID)
}

func (c *Config) checkMember() error {
	if c.Client {
		c.Listen = ""
		return nil
	}
	self := slices.IndexFunc(c.Peers, func(m view.Member) bool { return m.ID == c.ID })
	if self < 0 {
		var ids []string
		for _, m := range c.Peers {
			ids = append(ids, m.ID)
		}
		return fmt.Errorf("this node's ID, %q, is not among the peers %q; "+
			"choose one with WithID or list it in WithPeers, or use AsClient", c.ID, ids)
	}
	c.DataDir, c.Listen = strings.TrimSpace(c.DataDir), strings.TrimSpace(c.Listen)
	if c.DataDir == "" && c.Store == nil {
		return errors.New("a member needs a data directory; set one with WithDataDir, or use AsClient")
	}
	if c.Listen == "" {
		c.Listen = c.Peers[self].Addr
		// A name may lead to an address that is not this machine's own, as behind a NAT.
		host, port, _ := net.SplitHostPort(c.Listen)
		if isName := net.ParseIP(host) == nil; isName && c.overTCP && !onLoopback(c.Listen) {
			c.Listen = ":" + port
		}
	}
	return c.checkListen()
}

func (c *Config) checkListen() error {
	if _, _, err := net.SplitHostPort(c.Listen); err != nil || !printable(c.Listen) {
		return fmt.Errorf("the address to listen on, %q, is malformed; give WithListen host:port or :port", c.Listen)
	}
	return nil
}

func (c *Config) checkSettings() error {
	if c.TTL < view.MinTTL {
		return fmt.Errorf("a TTL of %v is too small to renew; give WithTTL at least %v, such as 5*time.Second", c.TTL,
			view.MinTTL)
	}
	if c.TTL > view.MaxTTL {
		return fmt.Errorf("a TTL of %v is over the limit of %v; locks are renewed for as long as they are held, "+
			"so give WithTTL a few seconds", c.TTL, view.MaxTTL)
	}
	c.Settings.Algorithm, c.Settings.Election = c.Algorithm, c.Election
	if !c.Client { // a client takes the cluster's
		c.Settings.Algorithm = cmp.Or(c.Algorithm, catalog.Defaults.Algorithm)
		c.Settings.Election = cmp.Or(c.Election, catalog.Defaults.Election)
	}
	var errs []error
	count := func(option string, given *int, most int) int {
		if given == nil {
			return 0
		}
		if *given < 1 || *given > most {
			errs = append(errs, fmt.Errorf("%d is out of range for %s; give 1 to %d, or leave it out", *given, option,
				most))
		}
		return *given
	}
	c.Settings.Replicas = count("WithReplicas", c.Replicas, view.MaxMembers)
	c.Settings.VirtualNodes = count("WithVirtualNodes", c.VirtualNodes, ring.MaxVirtualNodes)
	return errors.Join(errs...)
}

// loadCredentials is told whether the node accepts connections.
func (c *Config) loadCredentials(listens bool) (err error) {
	var source credentials.Source
	if c.Secrets == nil && !c.UseTLS && !c.Insecure {
		source, c.Insecure = c.Security.Source, c.Security.Insecure
	}
	switch secret, certificates := c.Secrets != nil || source.HasSecret(), c.UseTLS || source.HasCertificates(); {
	case secret && certificates || c.Insecure && (secret || certificates):
		err = errors.New("WithSecret, WithTLS and WithInsecure contradict each other; use one")
	case c.Secrets != nil:
		c.Credentials, err = credentials.FromSecret(c.Secrets[0], c.Secrets[1:]...)
	case c.UseTLS:
		c.Credentials, err = credentials.FromTLS(c.TLS)
	case secret || certificates:
		c.Credentials, err = credentials.Load(source, listens)
	}
	return err
}

func (c *Config) secure() error {
	switch {
	case c.Credentials != nil:
		c.Transport = c.Credentials.Secure(c.Transport)
	case c.overTCP && !c.Insecure:
		c.loopbackOnly = true
		for _, m := range c.Peers {
			if !onLoopback(m.Addr) {
				return errExposed(m.Addr)
			}
		}
		if !c.Client && !onLoopback(c.Listen) {
			return errExposed(c.Listen)
		}
	}
	return nil
}

// MemberAddr checks the address of a member that is to be added, and returns it in
// one spelling.
func (c *Config) MemberAddr(addr string) (string, error) {
	if c.InProcess {
		return "", errInProcess
	}
	addr, err := parseAddr(addr)
	if err == nil && c.loopbackOnly && !onLoopback(addr) {
		err = errExposed(addr)
	}
	return addr, err
}

// MayDial reports whether a member may be sought at ip. Plain TCP stays on loopback.
func (c *Config) MayDial(ip netip.Addr) bool { return !c.loopbackOnly || ip.IsLoopback() }

func errExposed(addr string) error {
	return fmt.Errorf("%s is not on loopback, so anyone who reaches it could take or break locks; "+
		"use WithSecret or WithTLS, or WithInsecure to allow that", addr)
}

// StoreName names the store in messages.
func (c *Config) StoreName() string {
	if c.Store != nil {
		return "the store"
	}
	return fmt.Sprintf("the data directory %q", c.DataDir)
}
