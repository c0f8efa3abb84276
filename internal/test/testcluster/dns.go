package testcluster

import (
	"net"
	"time"
)

// port is that of every address in a peer list.
const port = "7400"

// An answer is what resolvers have cached for a name.
type answer struct {
	addr  string
	until time.Time
}

// Renumber gives the node's next run another IP address under the same name. The old one
// drops all packets, and every resolver goes on giving it for that long. It needs fake time.
func (n *Node) Renumber(ip string, cached time.Duration) *Node {
	network := n.c.Net
	network.isolate(n.Host)
	network.locked(func() { network.cached[n.Addr] = answer{net.JoinHostPort(n.Host, port), time.Now().Add(cached)} })
	n.Host = ip
	return n
}

func (n *Network) resolve(addr string) (resolved string, found bool) {
	if host, _, _ := net.SplitHostPort(addr); n.Memory != nil && net.ParseIP(host) != nil {
		return addr, true
	}
	n.locked(func() {
		if a := n.cached[addr]; time.Now().Before(a.until) {
			resolved, found = a.addr, true
		} else {
			resolved, found = n.names[addr]
		}
	})
	return resolved, found
}
