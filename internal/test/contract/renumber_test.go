package contract

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

// certifier returns a function that gives a node a certificate for its name alone.
func certifier(c *Cluster) func(*Node) {
	public, key, err := ed25519.GenerateKey(nil)
	c.OK(err)
	root := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, root, root, public, key)
	c.OK(err)
	root, err = x509.ParseCertificate(der)
	c.OK(err)
	roots := x509.NewCertPool()
	roots.AddCert(root)
	return func(n *Node) {
		template := &x509.Certificate{DNSNames: []string{n.ID}, NotAfter: root.NotAfter}
		der, err := x509.CreateCertificate(rand.Reader, template, root, public, key)
		c.OK(err)
		cert := tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
		n.With(peerlock.WithTLS(&tls.Config{Certificates: []tls.Certificate{cert}, RootCAs: roots}))
	}
}

func TestHoldersSurviveARollingRestartBehindCachedDNS(t *testing.T) {
	for _, secure := range []bool{false, true} {
		t.Run(fmt.Sprint("tls=", secure), func(t *testing.T) {
			EachBackend(t, func(c *Cluster) {
				// Where clients can't lock, the holder is a member that stays.
				members := c.Plan("n0", "n1", "n2")
				rolled, holder := members, c.NewNode("holder")
				if holder.Client = c.ClientsLock(); !holder.Client {
					members = c.Plan("n0", "n1", "n2", "n3", "n4")
					rolled, holder = members[:4], members[4]
				}
				if certify := certifier(c); secure {
					certify(holder)
					for _, n := range members {
						certify(n)
					}
				}
				for i, n := range members {
					n.Renumber(fmt.Sprint("192.0.2.", i+1), 0)
				}
				if c.StartAll(members); holder.Client {
					holder.List(members...).Start().AwaitReady()
				}
				held := holder.Hold(Write, "x")
				for i, n := range rolled {
					n.Stop()
					n.Renumber(fmt.Sprint("198.51.100.", i+1), 30*time.Second).Start()
					c.Pass(10 * time.Second)
					c.OK(held.Err())
					c.Within(AtOnce, func() { c.Touch("y", holder) })
				}
				c.HasMembers(members...)
				c.Pass(30 * time.Second)
				members[0].AwaitReady().Refused("x")
				c.OK(held.Unlock())
			})
		})
	}
}
