package testcluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/peerlock/peerlock"
	peerconfig "github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/internal/test/testproc"
)

// memberRole makes the test binary run a member, whose memberConfig is its argument.
const memberRole = "testcluster member"

type memberConfig struct {
	ID, Addr, Dir string
	Peers         []string
	Listeners     map[string]string // a copy of the parent's name service
}

// runMember prints where it listens, and runs until its input ends, so that it
// can't outlive the test binary.
func runMember(encoded string) error {
	var config memberConfig
	if err := json.Unmarshal([]byte(encoded), &config); err != nil {
		return err
	}
	network := newNetwork(nil)
	for name, addr := range config.Listeners {
		network.register(name, addr)
	}
	node, err := peerlock.New(
		peerlock.WithID(config.ID), peerlock.WithPeers(config.Peers...), peerlock.WithDataDir(config.Dir),
		peerlock.WithTTL(steadyTTL), peerlock.WithTransport(peerconfig.Fresh{Transport: network.Host(config.ID)}))
	if err != nil {
		return err
	}
	fmt.Println(network.Listeners()[config.Addr])
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, node.Close())
}

// Exec runs the node as a process of its own, and returns a function that sends it
// SIGKILL and waits for it to end.
func (n *Node) Exec() (kill func()) {
	c := n.c
	c.Helper()
	config, err := json.Marshal(memberConfig{n.ID, n.Addr, n.Disk.Dir, n.peers, c.Net.Listeners()})
	c.OK(err)
	p := testproc.Start(c.T, testproc.Self(memberRole, string(config)))
	resolved := p.Stdout.Await(c.T, "\n")
	c.Net.register(n.Addr, resolved)
	kill = func() {
		c.Net.forget(n.Addr, resolved)
		p.Kill()
	}
	c.Cleanup(kill)
	return kill
}
