//go:build unix

package nowait

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect returns the two ends of a connection whose buffers hold much less than a megabyte.
func connect(t *testing.T) (near, far *net.TCPConn) {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	defer l.Close()
	near, err = net.DialTCP("tcp", nil, l.Addr().(*net.TCPAddr))
	check(t, err)
	far, err = l.AcceptTCP()
	check(t, err)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	check(t, errors.Join(near.SetWriteBuffer(64<<10), far.SetReadBuffer(128<<10)))
	return near, far
}

func TestWritesNeverWaitAndKeepTheirOrder(t *testing.T) {
	near, far := connect(t)
	w, socket := Start(near)
	want := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	write := func(b []byte) {
		for len(b) > 0 {
			n, err := w.Write(b[:min(len(b), 1000)])
			check(t, err)
			b = b[n:]
		}
	}

	write(want[:10])
	if socket.Behind() {
		t.Error("an empty socket had no room")
	}
	write(want[10 : len(want)/2])
	if !socket.Behind() {
		t.Fatal("the kernel took everything, though nobody reads")
	}
	drained, read := make(chan error), make(chan []byte)
	go func() { drained <- socket.Drain() }()
	go func() {
		got, _ := io.ReadAll(far)
		read <- got
	}()
	write(want[len(want)/2:])
	check(t, <-drained)
	check(t, errors.Join(socket.Drain(), near.Close()))
	if got := <-read; !bytes.Equal(got, want) {
		t.Errorf("%d bytes arrived, which are not the %d written", len(got), len(want))
	}
}

func TestNothingFollowsAGap(t *testing.T) {
	near, far := connect(t)
	w, socket := Start(near)
	_, err := w.Write(make([]byte, 2<<20))
	check(t, errors.Join(err, near.SetWriteDeadline(time.Now())))
	if socket.Drain() == nil {
		t.Fatal("it drained after its deadline")
	}
	check(t, near.SetWriteDeadline(time.Time{}))
	read := make(chan []byte)
	go func() {
		got, _ := io.ReadAll(far)
		read <- got
	}()
	_, _ = w.Write([]byte{1})
	_ = socket.Drain()
	check(t, near.Close())
	if bytes.Contains(<-read, []byte{1}) {
		t.Error("a byte arrived after others were lost")
	}
}

func TestTheBacklogIsBounded(t *testing.T) {
	near, _ := connect(t)
	w, _ := Start(near)
	if _, err := w.Write(make([]byte, maxBacklog+2<<20)); !errors.Is(err, errBacklog) {
		t.Errorf("got %v", err)
	}
}

func TestAnUnknownWrapperIsNotGoneAround(t *testing.T) {
	near, _ := connect(t)
	type wrapper struct{ *net.TCPConn } // which has SyscallConn, and might encrypt
	if w, socket := Start(wrapper{near}); socket != nil || w != (wrapper{near}) {
		t.Errorf("got %T, and the socket %v", w, socket)
	}
}
