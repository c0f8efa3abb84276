package chaos

import (
	"errors"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// firstPort is the index of the bridge's port to node 0. The last byte of a node's MAC address is its number.
	firstPort = 100

	// A packet socket puts this much before each frame, to carry its unfinished checksum and segmentation.
	vnetHeader = 10
	macSize    = 6
)

// delay holds back each frame for the time that latency gives for its sender. Many kernels lack netem, so the
// bridge is taken down and this process does its work.
func (n *network) delay(latency func(from int) time.Duration) error {
	err := n.hub.do(func() error {
		const everyProtocol = unix.ETH_P_ALL << 8 // in network order
		fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, everyProtocol)
		if err != nil {
			return err
		}
		n.tap = os.NewFile(uintptr(fd), "tap")
		return unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_VNET_HDR, 1)
	})
	if err != nil {
		return err
	}
	if err := n.hub.ip("link set dev hub down\n"); err != nil {
		return err
	}
	go forward(n.tap, latency)
	return nil
}

// forward switches frames until the tap is closed.
func forward(tap *os.File, latency func(from int) time.Duration) {
	raw, _ := tap.SyscallConn() // it is open
	for buf := make([]byte, 1<<17); ; {
		size, err := tap.Read(buf)
		if err != nil {
			return
		}
		packet := slices.Clone(buf[:size])
		destination, source := packet[vnetHeader:], packet[vnetHeader+macSize:]
		from, broadcast := int(source[macSize-1]), destination[0]&1 != 0
		time.AfterFunc(latency(from), func() {
			_ = raw.Control(func(fd uintptr) { // a frame that can't be sent is lost, as on any network
				for to := range nodes {
					if to == int(destination[macSize-1]) || broadcast && to != from {
						_ = unix.Sendto(int(fd), packet, 0, &unix.SockaddrLinklayer{Ifindex: firstPort + to})
					}
				}
			})
		})
	}
}

func (n *network) endDelay() error {
	if n.tap == nil {
		return nil
	}
	err := errors.Join(n.tap.Close(), n.hub.ip("link set dev hub up\n"))
	n.tap = nil
	return err
}

func TestLatencyDelaysAConnectionAndLetsItThrough(t *testing.T) {
	n, err := newNetwork(t)
	if err != nil {
		t.Skip(err)
	}
	const oneWay = 100 * time.Millisecond
	var listener net.Listener
	listen := func() (err error) {
		listener, err = net.Listen("tcp", n.hosts[1].addr)
		return err
	}
	if err := errors.Join(n.hosts[1].do(listen), n.delay(func(int) time.Duration { return oneWay })); err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	dial := func() error {
		conn, err := net.DialTimeout("tcp", n.hosts[1].addr, time.Minute)
		if err == nil {
			conn.Close()
		}
		return err
	}
	began := time.Now()
	if err := n.hosts[0].do(dial); err != nil || time.Since(began) < 2*oneWay {
		t.Errorf("got %v after %v", err, time.Since(began))
	}
	if err := errors.Join(n.heal(), n.hosts[0].do(dial)); err != nil {
		t.Error(err)
	}
}
