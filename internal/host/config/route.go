package config

import (
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// An address is one of this machine's.
type address struct {
	ip    netip.Addr
	iface string
}

// ownAddress returns the address at which other machines most likely reach this one.
func ownAddress() (netip.Addr, error) {
	interfaces, err := net.Interfaces()
	var all []address
	for _, i := range interfaces {
		addrs, _ := i.Addrs() // one that has just gone has none
		for _, a := range addrs {
			prefix, err := netip.ParsePrefix(a.String())
			if err == nil && i.Flags&net.FlagRunning != 0 && i.Flags&net.FlagLoopback == 0 {
				all = append(all, address{prefix.Addr(), i.Name})
			}
		}
	}
	v4, _ := os.ReadFile("/proc/net/route") // only Linux has these
	v6, _ := os.ReadFile("/proc/net/ipv6_route")
	return routable(all, routes4.defaultInterface(string(v4)), routes6.defaultInterface(string(v6))), err
}

// A routeTable is the layout of one of Linux's tables of routes: its columns, and the base of its metrics.
type routeTable struct{ iface, mask, metric, base int }

var (
	routes4 = routeTable{iface: 0, mask: 7, metric: 6, base: 10}
	routes6 = routeTable{iface: 9, mask: 1, metric: 5, base: 16}
)

// defaultInterface returns the one of the best default route, or "".
func (t routeTable) defaultInterface(text string) (iface string) {
	var best uint64
	for line := range strings.Lines(text) {
		columns := strings.Fields(line)
		if len(columns) <= max(t.iface, t.mask, t.metric) || strings.Trim(columns[t.mask], "0") != "" {
			continue
		}
		metric, err := strconv.ParseUint(columns[t.metric], t.base, 32)
		if err == nil && (iface == "" || metric < best) {
			iface, best = columns[t.iface], metric
		}
	}
	return iface
}

// routable picks an address that other machines could dial: that of a default route if it can, and IPv4
// before IPv6. A machine with none can only have replicas of its own.
func routable(all []address, routed4, routed6 string) netip.Addr {
	all = slices.DeleteFunc(all, func(a address) bool { return !a.ip.IsGlobalUnicast() })
	for _, fits := range []func(address) bool{
		func(a address) bool { return a.ip.Is4() && a.iface == routed4 },
		func(a address) bool { return a.ip.Is6() && a.iface == routed6 },
		func(a address) bool { return a.ip.Is4() },
		func(a address) bool { return a.ip.Is6() },
	} {
		if i := slices.IndexFunc(all, fits); i >= 0 {
			return all[i].ip
		}
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1})
}
