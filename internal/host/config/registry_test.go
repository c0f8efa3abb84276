package config

import (
	"net"
	"net/netip"
	"testing"

	"github.com/peerlock/peerlock/registry"
)

func TestTheAdvertisedAddressFollowsTheListeningOne(t *testing.T) {
	for _, c := range []struct{ listen, advertise, bound, want string }{
		{"127.0.0.1:0", "", "127.0.0.1:4321", "127.0.0.1:4321"},
		{"Web-0:7400", "", "192.0.2.1:7400", "web-0:7400"},
		{":0", "", "192.0.2.1:4321", "192.0.2.1:4321"},
		{"", "outside:17400", "[::]:7400", "outside:17400"},
	} {
		cfg, err := New(Options{TTL: DefaultTTL, Listen: c.listen, RegistryOptions: RegistryOptions{Registry: registry.Memory(), UseRegistry: true, Advertise: c.advertise}})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := cfg.Advertised(net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.bound))); got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestTheRoutableAddressIsTheFirstThatOthersCouldDial(t *testing.T) {
	for want, all := range map[string][]string{
		"10.1.2.3":    {"fe80::1", "2001:db8::1", "169.254.0.9", "10.1.2.3", "172.17.0.1"},
		"2001:db8::1": {"fe80::1", "169.254.0.9", "2001:db8::1"},
		"127.0.0.1":   {"fe80::1"},
	} {
		var ips []netip.Addr
		for _, ip := range all {
			ips = append(ips, netip.MustParseAddr(ip))
		}
		if got := routable(ips).String(); got != want {
			t.Errorf("of %q, got %s", all, got)
		}
	}
}
