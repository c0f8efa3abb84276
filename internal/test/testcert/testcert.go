// Package testcert issues certificates for tests.
package testcert

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// A Pair is a certificate for 127.0.0.1 and its key, in PEM.
type Pair struct {
	Cert, Key string

	t      testing.TB
	parsed *x509.Certificate
	signer ed25519.PrivateKey
}

// NewCA returns an authority that is valid for that long.
func NewCA(t testing.TB, life time.Duration) Pair { return Pair{t: t}.Issue(life) }

// Issue returns a certificate that has been valid for an hour, and is for life to come.
func (ca Pair) Issue(life time.Duration, usage ...x509.ExtKeyUsage) Pair {
	t := ca.t
	public, key, err := ed25519.GenerateKey(rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, ExtKeyUsage: usage,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(life),
		IsCA: ca.parsed == nil, BasicConstraintsValid: true,
	}
	if template.IsCA {
		ca.parsed, ca.signer = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.parsed, public, ca.signer)
	check(t, err)
	parsed, err := x509.ParseCertificate(der)
	check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return Pair{encode("CERTIFICATE", der), encode("PRIVATE KEY", keyDER), t, parsed, key}
}

// Files are the paths of a node's certificate, key and CA.
type Files struct {
	Cert, Key, CA string

	t testing.TB
}

// Files writes the pair and the authorities into a new directory.
func (p Pair) Files(authorities string) Files {
	dir := p.t.TempDir()
	f := Files{filepath.Join(dir, "node.crt"), filepath.Join(dir, "node.key"), filepath.Join(dir, "ca.crt"), p.t}
	f.Renew(p)
	f.Write(f.CA, authorities)
	return f
}

// Renew replaces the certificate and the key in place.
func (f Files) Renew(p Pair) {
	f.Write(f.Cert, p.Cert)
	f.Write(f.Key, p.Key)
}

// Write replaces one file in place.
func (f Files) Write(path, text string) { check(f.t, os.WriteFile(path, []byte(text), 0o600)) }

// Env returns the variables that name the files.
func (f Files) Env() []string {
	return []string{"PEERLOCK_TLS_CERT=" + f.Cert, "PEERLOCK_TLS_KEY=" + f.Key, "PEERLOCK_TLS_CA=" + f.CA}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
