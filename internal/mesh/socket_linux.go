package mesh

import (
	"io"
	"net"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A rawSocket reads and writes with system calls that the scheduler doesn't hear of.
// They never block, and telling it would wake its monitor thread for each message.
// One goroutine at a time may read, and one may write.
type rawSocket struct {
	raw     syscall.RawConn
	in, out transfer
}

// A transfer is one call's argument and result, kept here so that none is allocated.
type transfer struct {
	buf     []byte
	n       int
	errno   syscall.Errno
	attempt func(fd uintptr) (done bool)
}

func direct(c net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	raw, err := c.(syscall.Conn).SyscallConn()
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	s := &rawSocket{raw: raw}
	s.in.attempt = func(fd uintptr) bool {
		s.in.call(unix.SYS_READ, fd)
		return s.in.errno != unix.EAGAIN
	}
	s.out.attempt = func(fd uintptr) bool {
		s.out.call(unix.SYS_WRITE, fd)
		return true
	}
	return &directConn{Conn: c, socket: s}, nil
}

func (t *transfer) call(trap, fd uintptr) {
	for {
		n, _, errno := unix.RawSyscall(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(t.buf))), uintptr(len(t.buf)))
		if t.n, t.errno = max(int(n), 0), errno; errno != unix.EINTR {
			return
		}
	}
}

func (s *rawSocket) read(b []byte) (int, error) {
	s.in.buf = b
	err := s.raw.Read(s.in.attempt)
	switch s.in.buf = nil; {
	case err != nil:
		return 0, err
	case s.in.errno != 0:
		return 0, &net.OpError{Op: "read", Net: "tcp", Err: s.in.errno}
	case s.in.n == 0 && len(b) > 0:
		return 0, io.EOF
	}
	return s.in.n, nil
}

func (s *rawSocket) offer(b []byte) (int, error) {
	s.out.buf = b
	err := s.raw.Write(s.out.attempt)
	switch s.out.buf = nil; {
	case err != nil:
		return 0, err
	case s.out.errno != 0 && s.out.errno != unix.EAGAIN:
		return 0, &net.OpError{Op: "write", Net: "tcp", Err: s.out.errno}
	}
	return s.out.n, nil
}
