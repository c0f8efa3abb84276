package testproc

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// portsAreShared says that a child can listen on a port while bind's socket is open.
// Linux allows that if both set SO_REUSEADDR and the first socket does not listen.
const portsAreShared = true

func bind() (addr string, socket io.Closer, err error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return "", nil, err
	}
	socket = os.NewFile(uintptr(fd), "reserved port")
	bindErr := errors.Join(
		unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1),
	)
	bound, err := unix.Getsockname(fd)
	if err := errors.Join(bindErr, err); err != nil {
		socket.Close()
		return "", nil, err
	}
	return fmt.Sprint("127.0.0.1:", bound.(*unix.SockaddrInet4).Port), socket, nil
}
