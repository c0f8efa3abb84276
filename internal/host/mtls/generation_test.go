package mtls_test

import (
	"crypto/tls"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/peerlock/peerlock/internal/host/mtls"
	"github.com/peerlock/peerlock/transport"
)

func TestAGenerationsStreamsEndOneByOne(t *testing.T) {
	const streams = 100
	for _, side := range []string{"dialler", "listener"} {
		synctest.Test(t, func(t *testing.T) {
			config, err := mtls.FromSecret("a secret that is long enough")
			if err != nil {
				t.Fatal(err)
			}
			network, generations := transport.NewNetwork(), map[string]*mtls.Generation{side: new(mtls.Generation)}
			host := func(name string) mtls.Transport {
				current := func() (*tls.Config, *mtls.Generation) { return config, generations[name] }
				return mtls.Secure(network.Host(name), current)
			}
			l, err := host("listener").Listen("listener:1")
			if err != nil {
				t.Fatal(err)
			}
			defer l.Close()
			var conns []net.Conn
			for range streams {
				go echo(l)
				c, err := host("dialler").Dial(t.Context(), "listener:1")
				if err != nil {
					t.Fatal(err)
				}
				defer c.Close()
				conns = append(conns, c)
			}
			expect := func(least, most int) {
				t.Helper()
				if got := countEchoes(conns); got < least || got > most {
					t.Errorf("%s: %d streams work, want %d to %d", side, got, least, most)
				}
			}
			time.Sleep(mtls.DrainTime)
			expect(streams, streams)
			generations[side].End()
			time.Sleep(mtls.DrainTime / 2)
			expect(streams/10, streams*9/10)
			time.Sleep(mtls.DrainTime / 2)
			expect(0, 0)
		})
	}
}

func echo(l net.Listener) {
	if c, err := l.Accept(); err == nil {
		defer c.Close()
		_, _ = io.Copy(c, c)
	}
}

func countEchoes(conns []net.Conn) (count int) {
	for _, c := range conns {
		_, _ = c.Write([]byte{0}) // if this fails, so does the read
		n, _ := c.Read([]byte{0})
		count += n
	}
	return count
}
