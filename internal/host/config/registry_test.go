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
		options := RegistryOptions{Registry: registry.Memory(), UseRegistry: true, Advertise: c.advertise}
		cfg, err := New(Options{TTL: DefaultTTL, Listen: c.listen, RegistryOptions: options})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := cfg.Advertised(net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.bound))); got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestTheAdvertisedAddressIsTheOneThatTheMachineRoutesFrom(t *testing.T) {
	const (
		header = "Iface Destination Gateway Flags RefCnt Use Metric Mask MTU Window IRTT\n"
		bridge = "docker0 000011AC 00000000 0001 0 0 0 0000FFFF 0 0 0\n"
		spare  = "eth0 00000000 0138A8C0 0003 0 0 600 00000000 0 0 0\n"
		best   = "eth1 00000000 0102010A 0003 0 0 100 00000000 0 0 0\n"
		none   = "00000000000000000000000000000000"
		six    = none + " 00 " + none + " 00 " + none + " ffffffff 00000001 00000000 00200200 lo\n" +
			none + " 00 " + none + " 00 fe800000000000000000000000000001 00000400 00000001 00000000 00000003 eth2\n"
	)
	at := func(ip, iface string) address { return address{netip.MustParseAddr(ip), iface} }
	machine := func() []address {
		return []address{
			at("fe80::1", "eth2"), at("2001:db8::1", "eth2"), at("169.254.0.9", "eth1"), at("172.17.0.1", "docker0"),
			at("192.168.56.2", "eth0"), at("10.1.2.3", "eth1"),
		}
	}
	for _, c := range []struct {
		all          []address
		v4, v6, want string
	}{
		{machine(), header + bridge + spare + best, six, "10.1.2.3"},
		{machine(), header + bridge, six, "2001:db8::1"},
		{machine(), "", "", "172.17.0.1"},
		{machine()[:3], "", "", "2001:db8::1"},
		{machine()[:1], "", six, "127.0.0.1"},
	} {
		got := routable(c.all, routes4.defaultInterface(c.v4), routes6.defaultInterface(c.v6))
		if got.String() != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
