package testproc

import (
	"io"
	"testing"
)

// Reserve returns n distinct loopback addresses on which nothing listens, for
// children to listen on. On Linux the system gives their ports to nobody else until
// release is called, even while a child is down.
func Reserve(n int) (addrs []string, release func(), err error) {
	var sockets []io.Closer
	closeAll := func() {
		for _, s := range sockets {
			s.Close()
		}
	}
	for range n {
		addr, socket, err := bind()
		if err != nil {
			closeAll()
			return nil, nil, err
		}
		addrs, sockets = append(addrs, addr), append(sockets, socket)
	}
	if !portsAreShared {
		closeAll()
		sockets = nil
	}
	return addrs, closeAll, nil
}

// Addrs reserves n addresses until the test ends.
func Addrs(t testing.TB, n int) []string {
	t.Helper()
	addrs, release, err := Reserve(n)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(release)
	return addrs
}
