package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/fleet"
	"github.com/peerlock/peerlock/registry"
	"github.com/peerlock/peerlock/store"
	"github.com/peerlock/peerlock/transport"
)

// defaultListen is where a replica listens unless it is told otherwise.
const defaultListen = ":7400"

// RegistryOptions are those of a replica, as the user gave them.
type RegistryOptions struct {
	Registry                     registry.Registry
	UseRegistry                  bool
	RegistryLease, RegistryGrace *time.Duration
	Advertise                    string
}

// A Replica is what a Config has besides under a registry. The node is then a client, and its Transport is
// not yet secure.
type Replica struct {
	MayVote      bool // it runs a member when one is wanted
	Lease, Grace time.Duration
}

// A Hosted is what the Config of a replica's member has besides.
type Hosted struct {
	Floor    int64                        // the least token, if it founds a cluster
	MayRenew func(ttl time.Duration) bool // nil on any other node
	Warning  func() string                // its replica's
}

// newReplica is New under a registry.
func newReplica(o Options) (*Config, error) {
	c := &Config{Options: o, Replica: Replica{MayVote: !o.Client, Lease: fleet.DefaultLease, Grace: fleet.DefaultGrace}}
	c.Client = true
	c.fillIn()
	err := cmp.Or(c.checkRegistry(), c.checkWaits(), c.checkID(), c.checkSettings(), c.checkAddresses(),
		c.loadCredentials(c.MayVote))
	if err != nil {
		return nil, err
	}
	if test, fresh := c.Transport.(Fresh); fresh {
		c.TokenLead = test.TokenLead
	} else {
		c.FoundingWait = fleet.FirstWait(c.Lease, c.TTL)
	}
	return c, nil
}

func (c *Config) checkRegistry() error {
	switch backend, _ := catalog.Lookup(view.Settings{Algorithm: c.Algorithm}); {
	case c.Registry == nil:
		return errors.New("the registry is nil; give WithRegistry one from package registry, " +
			"such as registry.Postgres(db, name)")
	case c.listsPeers():
		return errors.New("WithRegistry and WithPeers contradict each other, since replicas find each other in " +
			"the registry; use one")
	case strings.TrimSpace(c.DataDir) != "" || c.Store != nil:
		return errors.New("WithRegistry keeps the members' state in memory, so it takes no data directory; " +
			"leave out WithDataDir and WithStore")
	case backend != nil && !backend.Clients:
		return fmt.Errorf("under %s only members can lock, and with a registry every replica locks as a client; "+
			"give WithAlgorithm lin or centralized, or use WithPeers in place of WithRegistry", backend.Name)
	}
	return nil
}

func (c *Config) checkWaits() error {
	if c.RegistryLease != nil {
		c.Lease = *c.RegistryLease
	}
	if c.RegistryGrace != nil {
		c.Grace = *c.RegistryGrace
	}
	switch {
	case c.Lease < fleet.MinLease || c.Lease > fleet.MaxLease:
		return fmt.Errorf("a registry lease of %v is out of range; give WithRegistryLease %v to %v, or leave it out",
			c.Lease, fleet.MinLease, fleet.MaxLease)
	case c.Grace < 0 || c.Grace > fleet.MaxGrace || 0 < c.Grace && c.Grace < time.Millisecond:
		return fmt.Errorf("a registry grace of %v is out of range; give WithRegistryGrace 0, or 1ms to %v, "+
			"or leave it out", c.Grace, fleet.MaxGrace)
	}
	return nil
}

func (c *Config) checkAddresses() (err error) {
	if !c.MayVote {
		return nil
	}
	c.Listen = cmp.Or(strings.TrimSpace(c.Listen), defaultListen)
	if strings.TrimSpace(c.Advertise) == "" {
		c.Advertise = ""
	} else if c.Advertise, err = parseAddr(c.Advertise); err != nil {
		return fmt.Errorf("WithAdvertise needs the address at which the others reach this replica: %w", err)
	}
	return c.checkListen()
}

// OverTCP reports whether the transport is the machine's own network.
func (c *Config) OverTCP() bool { return c.overTCP }

// Listening returns the address that a replica has asked to listen at, with the port that it was given.
func (c *Config) Listening(bound net.Addr) string {
	if c.overTCP {
		return bound.String()
	}
	host, port, _ := net.SplitHostPort(c.Listen)
	if port == "0" {
		_, port, _ = net.SplitHostPort(bound.String())
	}
	return net.JoinHostPort(host, port)
}

// Advertised returns where the others reach a replica that listens at bound.
func (c *Config) Advertised(bound net.Addr) (string, error) {
	if c.Advertise != "" {
		return c.Advertise, nil
	}
	host, _, _ := net.SplitHostPort(c.Listen)
	boundHost, _, _ := net.SplitHostPort(bound.String())
	_, port, _ := net.SplitHostPort(c.Listening(bound))
	named := func(host string) bool { return host != "" && !net.ParseIP(host).IsUnspecified() }
	switch {
	case named(host):
	case named(boundHost):
		host = boundHost
	default:
		ip, err := ownAddress()
		if err != nil {
			return "", fmt.Errorf("can't find this machine's address; set it with WithAdvertise: %w", err)
		}
		host = ip.String()
	}
	addr, err := parseAddr(net.JoinHostPort(host, port))
	if err != nil {
		return "", fmt.Errorf("can't tell where the others reach this replica; set that with WithAdvertise: %w", err)
	}
	return addr, nil
}

// GeneratesSecret reports whether a replica's connections are secured by the secret in the registry.
func (c *Config) GeneratesSecret() bool { return c.Credentials == nil && c.overTCP && !c.Insecure }

// Secure returns t as the options secure it, if they do.
func (c *Config) Secure(t transport.Transport) transport.Transport {
	if c.Credentials != nil {
		return c.Credentials.Secure(t)
	}
	return t
}

// ForMember returns the Config of a member that this replica runs.
func (c *Config) ForMember(s fleet.Start, t transport.Transport, mayRenew func(time.Duration) bool) *Config {
	return &Config{
		Options: Options{
			ID: s.ID, Listen: s.ID, TTL: c.TTL, Transport: t, Store: noStore{}, Logger: c.Logger.With("replica", c.ID),
		},
		Peers: s.Seeds, Settings: s.Settings, TokenLead: c.TokenLead,
		Hosted:      Hosted{Floor: s.Floor, MayRenew: mayRenew},
		JobRegistry: c.Registry,
	}
}

// noStore is the store of a member that never starts again, and so never reads what it has written.
type noStore struct{}

func (noStore) Load() ([]store.Record, error) { return nil, nil }
func (noStore) Commit([]store.Record) error   { return nil }
func (noStore) Close() error                  { return nil }
