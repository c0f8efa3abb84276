package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/slots"
	"github.com/peerlock/peerlock/registry"
	"github.com/peerlock/peerlock/store"
	"github.com/peerlock/peerlock/transport"
)

// defaultListen is where a replica listens unless it is told otherwise.
const defaultListen = ":7400"

// RegistryOptions are those of a replica, as the user gave them.
type RegistryOptions struct {
	Registry      registry.Registry
	UseRegistry   bool
	RegistryLease *time.Duration
	Advertise     string
}

// A Replica is what a Config has besides under a registry. The node is then a client
// of the slots, and its Transport is not yet secure.
type Replica struct {
	TakesSlots bool
	Lease      time.Duration // 0 for the cluster's
}

// newReplica is New under a registry.
func newReplica(o Options) (*Config, error) {
	c := &Config{Options: o, Peers: slots.Members(), Replica: Replica{TakesSlots: !o.Client}}
	c.Client = true
	c.fillIn()
	if err := cmp.Or(c.checkRegistry(), c.checkID(), c.checkSettings(), c.checkAddresses(), c.loadCredentials(c.TakesSlots)); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(c.Peers, func(m view.Member) bool { return m.ID == c.ID }) {
		return nil, fmt.Errorf("the ID %q is that of a slot; give WithID another, or leave it out", c.ID)
	}
	c.FoundingWait = c.slotWait(cmp.Or(c.Lease, slots.DefaultLease))
	return c, nil
}

func (c *Config) checkRegistry() error {
	switch backend, _ := catalog.Lookup(view.Settings{Algorithm: c.Algorithm}); {
	case c.Registry == nil:
		return errors.New("the registry is nil; give WithRegistry one from package registry, such as registry.Postgres(db, name)")
	case strings.TrimSpace(strings.Join(c.PeerLists, "")) != "":
		return errors.New("WithRegistry and WithPeers contradict each other, since replicas find each other in the registry; use one")
	case strings.TrimSpace(c.DataDir) != "" || c.Store != nil:
		return errors.New("WithRegistry keeps the members' state in the registry, so it takes no data directory; leave out WithDataDir and WithStore")
	case backend != nil && !backend.Clients:
		return fmt.Errorf("under %s only members can lock, and with a registry every replica is a client of the three slots; give WithAlgorithm lin or centralized, or use WithPeers in place of WithRegistry", backend.Name)
	case c.RegistryLease == nil:
		return nil
	}
	if c.Lease = *c.RegistryLease; c.Lease < slots.MinLease || c.Lease > slots.MaxLease {
		return fmt.Errorf("a registry lease of %v is out of range; give WithRegistryLease %v to %v, or leave it out", c.Lease, slots.MinLease, slots.MaxLease)
	}
	return nil
}

func (c *Config) checkAddresses() (err error) {
	if !c.TakesSlots {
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

// Advertised returns where the others reach a replica that listens at bound.
func (c *Config) Advertised(bound net.Addr) (string, error) {
	if c.Advertise != "" {
		return c.Advertise, nil
	}
	host, port, _ := net.SplitHostPort(c.Listen)
	boundHost, boundPort, _ := net.SplitHostPort(bound.String())
	if port == "0" || c.overTCP {
		port = boundPort
	}
	named := func(host string) bool { return host != "" && !net.ParseIP(host).IsUnspecified() }
	switch {
	case named(host):
	case named(boundHost):
		host = boundHost
	default:
		ips, err := interfaceIPs()
		if err != nil {
			return "", fmt.Errorf("can't find this machine's address; set it with WithAdvertise: %w", err)
		}
		host = routable(ips).String()
	}
	addr, err := parseAddr(net.JoinHostPort(host, port))
	if err != nil {
		return "", fmt.Errorf("can't tell where the others reach this replica; set that with WithAdvertise: %w", err)
	}
	return addr, nil
}

// interfaceIPs lists the addresses of the interfaces that are running, in their order.
func interfaceIPs() (ips []netip.Addr, err error) {
	interfaces, err := net.Interfaces()
	for _, i := range interfaces {
		addrs, _ := i.Addrs() // one that has just gone has none
		for _, a := range addrs {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil && i.Flags&net.FlagRunning != 0 && i.Flags&net.FlagLoopback == 0 {
				ips = append(ips, prefix.Addr())
			}
		}
	}
	return ips, err
}

// routable picks the first address that other machines could dial, IPv4 before IPv6. A
// machine with none can only have replicas of its own.
func routable(ips []netip.Addr) netip.Addr {
	for _, family := range []func(netip.Addr) bool{netip.Addr.Is4, netip.Addr.Is6} {
		if i := slices.IndexFunc(ips, func(ip netip.Addr) bool { return family(ip) && ip.IsGlobalUnicast() }); i >= 0 {
			return ips[i]
		}
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1})
}

// Secure returns t as the options secure it, or else under the registry's secret if the
// replica uses TCP.
func (c *Config) Secure(t transport.Transport, generated string) (transport.Transport, error) {
	switch {
	case c.Credentials != nil:
		return c.Credentials.Secure(t), nil
	case c.overTCP && !c.Insecure:
		return transport.SecureWithSecret(t, generated)
	}
	return t, nil
}

func (c *Config) slotWait(lease time.Duration) time.Duration {
	if _, fresh := c.Transport.(Fresh); fresh {
		return 0
	}
	return slots.FoundingWait(lease, max(c.TTL, listenTime))
}

// ForSlot returns the Config of a member that this replica hosts.
func (c *Config) ForSlot(slot int, charter slots.Charter, t transport.Transport, s store.Store) *Config {
	return &Config{
		Options: Options{ID: slots.Name(slot), Listen: slots.Addr(slot), TTL: c.TTL, Transport: t, Store: s, Logger: c.Logger.With("replica", c.ID)},
		Peers:   c.Peers, Settings: charter.Settings, FoundingWait: c.slotWait(charter.Lease),
		JobRegistry: c.Registry,
	}
}
