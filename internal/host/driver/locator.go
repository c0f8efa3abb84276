package driver

import (
	"net/netip"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/cluster/fleet"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// A locator is the machine's [cluster.Locator].
type locator struct{ driver *Driver }

func (l locator) Locate(p peer.Incarnation) string {
	if ip := l.driver.mesh.RemoteIP(uint64(p)); ip.IsValid() {
		return ip.String()
	}
	return ""
}

func (l locator) Seek(addr string, seen wire.Sighting) {
	if _, onReplica := fleet.HostAt(addr); onReplica {
		return // a replica keeps its address for life
	}
	if ip, err := netip.ParseAddr(seen.IP); err == nil && l.driver.config.MayDial(ip) {
		l.driver.mesh.Detour(addr, uint64(seen.Process.Incarnation), ip)
	}
}
