package config

import (
	"net/netip"
	"testing"
	"time"
)

func TestPlainTCPSeeksMembersOnlyOnLoopback(t *testing.T) {
	for _, insecure := range []bool{false, true} {
		c, err := New(Options{ID: "client", Client: true, TTL: time.Second, PeerLists: []string{"localhost:7400"},
			Insecure: insecure})
		if err != nil {
			t.Fatal(err)
		}
		if !c.MayDial(netip.MustParseAddr("127.0.0.2")) || c.MayDial(netip.MustParseAddr("192.0.2.1")) != insecure {
			t.Errorf("with Insecure set to %v, the wrong addresses may be dialled", insecure)
		}
	}
}
