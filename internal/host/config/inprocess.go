package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/store"
	"github.com/peerlock/peerlock/transport"
)

// inProcessAddr is the address of a member that nobody can dial.
const inProcessAddr = "in-process"

var errInProcess = errors.New("a node with InProcess is its whole cluster; start the members with WithPeers")

// present is a date whose tokens have as many digits as any real ones.
var present = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// RealisticLead returns the TokenLead that gives tokens their real size in fake time. In real time it is 0.
func RealisticLead() time.Duration { return max(time.Until(present), 0) }

// newInProcess is New for a node that is its own cluster: one member on a network of its own. No earlier
// cluster can have been there, so it founds at once.
func newInProcess(o Options) (*Config, error) {
	if option := o.namesOthers(); option != "" {
		return nil, fmt.Errorf("InProcess and %s contradict each other, since InProcess excludes only this "+
			"node's own callers; use one", option)
	}
	c := &Config{Options: o, TokenLead: RealisticLead()}
	c.Transport, c.Listen = transport.NewNetwork().Host(inProcessAddr), ""
	c.Store, c.DataDir = store.NewMemory(), ""
	c.fillIn()
	if err := cmp.Or(c.checkID(), c.checkSettings()); err != nil {
		return nil, err
	}
	c.Peers = []view.Member{{ID: c.ID, Addr: inProcessAddr}}
	return c, nil
}

// listsPeers is false for a list of nothing, as from a template with no values.
func (o *Options) listsPeers() bool {
	return strings.Trim(strings.Join(o.PeerLists, ""), ", \t\r\n") != ""
}

// namesOthers returns an option which says that there are other nodes, or "".
func (o *Options) namesOthers() string {
	switch {
	case o.listsPeers():
		return "WithPeers"
	case o.UseRegistry:
		return "WithRegistry"
	case o.Client:
		return "AsClient"
	case strings.TrimSpace(o.Advertise) != "":
		return "WithAdvertise"
	}
	return ""
}
