//go:build !linux

package testproc

import (
	"io"
	"net"
)

// portsAreShared is false because bind's socket listens, and so must be closed
// before a child can.
const portsAreShared = false

func bind() (addr string, socket io.Closer, err error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	return l.Addr().String(), l, nil
}
