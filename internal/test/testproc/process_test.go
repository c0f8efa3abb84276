package testproc

import (
	"fmt"
	"io"
	"net"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	Role("echo", func() { _, _ = io.Copy(os.Stdout, os.Stdin) })
	m.Run()
}

func TestOutputIsConsumedInOrder(t *testing.T) {
	p := Start(t, Self("echo"))
	fmt.Fprint(p.Stdin, "token 1\ntoken 2\n")
	p.Stdin.Close()
	for _, want := range []string{"1", "2"} {
		p.Stdout.Await(t, "token ")
		if got := p.Stdout.Await(t, "\n"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if status := p.Wait(); status != 0 {
		t.Errorf("got the status %d", status)
	}
}

func TestAChildEndsWithItsTest(t *testing.T) {
	var p *Process
	t.Run("parent", func(t *testing.T) { p = Start(t, Self("echo")) })
	select {
	case <-p.Done():
	default:
		t.Error("the child is still running")
	}
}

func TestAReservedAddressCanBeUsedAgain(t *testing.T) {
	addrs := Addrs(t, 2)
	if addrs[0] == addrs[1] {
		t.Fatalf("got %v", addrs)
	}
	for range 2 {
		l, err := net.Listen("tcp", addrs[0])
		if err != nil {
			t.Fatal(err)
		}
		l.Close()
	}
}
