package chaos

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

// A host is a thread from which processes are started. They inherit its network
// namespace, and are killed if it ends.
type host struct {
	tid  int
	jobs chan func()
	addr string // where its node listens
}

// newHost starts a host, in a new network namespace if it is isolated.
func newHost(t *testing.T, isolated bool) (*host, error) {
	h := &host{jobs: make(chan func())}
	go func() {
		runtime.LockOSThread() // never unlocked, so that nothing else runs in the namespace
		for job := range h.jobs {
			job()
		}
	}()
	t.Cleanup(func() { close(h.jobs) })
	err := h.do(func() error {
		h.tid = unix.Gettid()
		if isolated {
			return unix.Unshare(unix.CLONE_NEWNET)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("creating a network namespace: %w", err)
	}
	return h, nil
}

func (h *host) do(job func() error) error {
	done := make(chan error)
	h.jobs <- func() { done <- job() }
	return <-done
}

// run gives a script to a command on the host.
func (h *host) run(script, name string, args ...string) error {
	return h.do(func() error {
		cmd := exec.Command(name, args...)
		cmd.Stdin = strings.NewReader(script)
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w %s", name, err, out)
		}
		return nil
	})
}

func (h *host) ip(format string, args ...any) error {
	return h.run(fmt.Sprintf(format, args...), "ip", "-batch", "-")
}

// loopbackHosts returns hosts that share the machine's network.
func loopbackHosts(t *testing.T) (hosts []*host, err error) {
	for _, addr := range testproc.Addrs(t, nodes) {
		h, err := newHost(t, false)
		if err != nil {
			return nil, err
		}
		h.addr = addr
		hosts = append(hosts, h)
	}
	return hosts, nil
}

// A network is a namespace for each node, joined by a bridge in one more. Every
// nft and tc command runs inside one of them, so the machine's own rules are never touched.
type network struct {
	hub      *host
	hosts    []*host
	tap      *os.File // stands in for the bridge while frames are delayed
	dropping bool
	limited  []int // the hosts whose link is slow
}

func newNetwork(t *testing.T) (*network, error) {
	hub, err := newHost(t, true)
	if err != nil {
		return nil, err
	}
	n := &network{hub: hub}
	if err := hub.ip("link add name hub up type bridge\n"); err != nil {
		return nil, err
	}
	for i := range nodes {
		h, err := newHost(t, true)
		if err != nil {
			return nil, err
		}
		h.addr = ipOf(i) + ":7400"
		n.hosts = append(n.hosts, h)
		if err := errors.Join(
			hub.ip("link add name port%d index %d up master hub type veth "+
				"peer name eth0 address 02:00:00:00:00:%02[1]x netns %[3]d\n", i, firstPort+i, h.tid),
			h.ip("address add %s/24 dev eth0\nlink set dev eth0 up\nlink set dev lo up\n", ipOf(i)),
		); err != nil {
			return nil, err
		}
	}
	// Each tool is tried now, so that none is found missing in the middle of a run.
	return n, errors.Join(n.drop(0, nil), n.limit(1000, []int{0}), n.heal())
}

func ipOf(node int) string { return fmt.Sprintf("192.0.2.%d", node+1) }

// A link is one direction between two nodes.
type link struct{ from, to int }

// drop replaces the rules, so that each link loses that share of its packets. They
// are dropped on arrival, so the sender is not told.
func (n *network) drop(percent int, links []link) error {
	n.dropping = len(links) > 0
	for i, h := range n.hosts {
		rules := "add table ip chaos\nflush table ip chaos\n" +
			"add chain ip chaos arrive { type filter hook input priority 0; }\n"
		for _, l := range links {
			if l.to == i {
				rules += fmt.Sprintf("add rule ip chaos arrive ip saddr %s numgen random mod 100 <= %d drop\n",
					ipOf(l.from), percent-1)
			}
		}
		if err := h.run(rules, "nft", "-f", "-"); err != nil {
			return err
		}
	}
	return nil
}

// limit lets each of those hosts send that many kbit/s, and queue a TTL's worth.
func (n *network) limit(kbits int, hosts []int) error {
	n.limited = slices.Clone(hosts)
	const script = "qdisc add dev eth0 root tbf rate %dkbit burst 2kb latency %dms\n"
	return n.tc(fmt.Sprintf(script, kbits, ttl.Milliseconds()))
}

func (n *network) tc(script string) (err error) {
	for _, i := range n.limited {
		err = errors.Join(err, n.hosts[i].run(script, "tc", "-batch", "-"))
	}
	return err
}

func (n *network) heal() error {
	err := errors.Join(n.tc("qdisc delete dev eth0 root\n"), n.endDelay())
	n.limited = nil
	if n.dropping {
		err = errors.Join(err, n.drop(0, nil))
	}
	return err
}
