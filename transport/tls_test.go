package transport_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock/transport"
)

const (
	oldSecret = "the old secret of the tests"
	newSecret = "the new secret of the tests"
)

type authority struct {
	cert *x509.Certificate
	key  ed25519.PrivateKey
}

func newKey() ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed([]byte((rand.Text() + rand.Text())[:ed25519.SeedSize]))
}

func newAuthority() authority {
	key := newKey()
	root := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, root, root, key.Public(), key))
	return authority{must(x509.ParseCertificate(der)), key}
}

// config returns the least that a node at ip needs: it says nothing of clients.
func (a authority) config(ip string) *tls.Config {
	key := newKey()
	leaf := &x509.Certificate{IPAddresses: []net.IP{net.ParseIP(ip)}, NotAfter: a.cert.NotAfter}
	der := must(x509.CreateCertificate(rand.Reader, leaf, a.cert, key.Public(), a.key))
	roots := x509.NewCertPool()
	roots.AddCert(a.cert)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}, RootCAs: roots}
}

func wantRefusal(t *testing.T, client, server transport.Transport) {
	t.Helper()
	_, _, clientErr, serverErr := meet(t, client, listen(t, server, anyPort))
	for _, err := range []error{clientErr, serverErr} {
		if !errors.Is(err, transport.ErrAuth) || !strings.Contains(err.Error(), "secret or certificate differs") {
			t.Errorf("got %v, want a refusal", err)
		}
	}
}

func TestSecretRotation(t *testing.T) {
	tr := memory()
	steps := []transport.Transport{
		must(transport.SecureWithSecret(tr, oldSecret+"\n")),
		must(transport.SecureWithSecret(tr, oldSecret, " "+newSecret)),
		must(transport.SecureWithSecret(tr, newSecret, oldSecret)),
		must(transport.SecureWithSecret(tr, newSecret+"\r\n")),
	}
	for i, client := range steps {
		for j, server := range steps {
			if i-j > 1 || j-i > 1 {
				wantRefusal(t, client, server)
			} else {
				connect(t, client, listen(t, server, anyPort))
			}
		}
	}
}

func TestSecretRefusesACallerThatChecksNothing(t *testing.T) {
	tr := memory()
	for _, cert := range []tls.Certificate{{}, newAuthority().config("127.0.0.1").Certificates[0]} {
		caller := must(transport.Secure(tr, &tls.Config{
			Certificates:         []tls.Certificate{cert},
			InsecureSkipVerify:   true,
			VerifyConnection:     func(tls.ConnectionState) error { return nil },
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &cert, nil },
		}))
		wantRefusal(t, caller, must(transport.SecureWithSecret(tr, oldSecret)))
	}
}

func TestKeyFromSecretIsPinned(t *testing.T) {
	tr := must(transport.SecureWithSecret(memory(), oldSecret))
	client, _ := connect(t, tr, listen(t, tr, anyPort))
	secured, ok := client.(interface{ ConnectionState() tls.ConnectionState })
	if !ok {
		t.Fatalf("%T is not TLS", client)
	}
	state := secured.ConnectionState()
	const want = "302a300506032b65700321004954df4e250eb3b2ffbe53541dae2f6b1eb352adae0ba29cfde20e0e8ec087a1"
	got := hex.EncodeToString(state.PeerCertificates[0].RawSubjectPublicKeyInfo)
	if got != want || state.Version != tls.VersionTLS13 {
		t.Errorf("got key %s under version %x, want %s under TLS 1.3", got, state.Version, want)
	}
}

func TestWeakSecretsAreRefused(t *testing.T) {
	weak := [][]string{{""}, {" \n"}, {"hunter2"}, {"hunter2hunter2!\n"}, {oldSecret, "hunter2"}, {"", oldSecret}}
	for _, secrets := range weak {
		_, err := transport.SecureWithSecret(memory(), secrets[0], secrets[1:]...)
		if err == nil || !strings.Contains(err.Error(), "openssl rand") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want the fix without the secret", secrets, err)
		}
	}
}

func TestWeakConfigsAreRefused(t *testing.T) {
	if _, err := transport.Secure(memory(), nil); err == nil {
		t.Error("accepted a nil config")
	}
	for fix, spoil := range map[string]func(*tls.Config){
		"Certificates":       func(c *tls.Config) { c.Certificates = nil },
		"RootCAs":            func(c *tls.Config) { c.RootCAs = nil },
		"InsecureSkipVerify": func(c *tls.Config) { c.InsecureSkipVerify = true },
		"MaxVersion":         func(c *tls.Config) { c.MaxVersion = tls.VersionTLS12 },
	} {
		cfg := newAuthority().config("127.0.0.1")
		spoil(cfg)
		if _, err := transport.Secure(memory(), cfg); err == nil || !strings.Contains(err.Error(), fix) {
			t.Errorf("got %v, want an error naming %s", err, fix)
		}
	}
}

func TestCertificatesAreCheckedBothWays(t *testing.T) {
	tr, ours := memory(), newAuthority()
	secure := func(cfg *tls.Config) transport.Transport { return must(transport.Secure(tr, cfg)) }
	good := ours.config("127.0.0.1")
	outsider := newAuthority().config("127.0.0.1")
	outsider.RootCAs = good.RootCAs
	anonymous := good.Clone()
	anonymous.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return new(tls.Certificate), nil
	}
	swapping := good.Clone()
	swapping.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return good, nil }
	pinning := good.Clone()
	pinning.RootCAs, pinning.InsecureSkipVerify = nil, true
	pinning.VerifyConnection = func(s tls.ConnectionState) error {
		return s.PeerCertificates[0].CheckSignatureFrom(ours.cert)
	}

	for _, cfg := range []*tls.Config{good, swapping, pinning} {
		connect(t, secure(cfg), listen(t, secure(cfg), anyPort))
		wantRefusal(t, secure(outsider), secure(cfg))
		wantRefusal(t, secure(anonymous), secure(cfg))
		wantRefusal(t, secure(cfg), secure(outsider))
	}
	wantRefusal(t, secure(good), secure(ours.config("127.0.0.2")))
	if good.ClientAuth != tls.NoClientCert {
		t.Error("the caller's config was changed")
	}
}

func TestSilentCallerDoesNotBlockAccept(t *testing.T) {
	plain := memory()
	tr := must(transport.SecureWithSecret(plain, oldSecret))
	l := listen(t, tr, anyPort)
	silent := must(plain.Dial(t.Context(), l.Addr().String()))
	accepted := must(l.Accept())
	connect(t, tr, l)
	wantErr(t, "close", errors.Join(silent.Close(), accepted.Close()), nil)
}
