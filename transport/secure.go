package transport

import (
	"crypto/tls"

	"github.com/peerlock/peerlock/internal/host/mtls"
)

// ErrAuth is wrapped by the error of a secured stream whose two ends don't
// accept each other. A dialler that is refused may learn so only when it reads.
var ErrAuth = mtls.ErrAuth

// Secure returns t under mutual TLS 1.3, with a copy of cfg serving both to
// listen and to dial.
//
// Whatever cfg.ClientAuth says, a caller must show a certificate that verifies.
// RootCAs and ClientCAs default to each other and never to the system's roots,
// under which anyone can get a certificate. ServerName defaults to the dialled
// host. InsecureSkipVerify is allowed only beside a VerifyConnection or
// VerifyPeerCertificate function, which must then authenticate the peer.
func Secure(t Transport, cfg *tls.Config) (Transport, error) {
	cfg, err := mtls.FromCertificates(cfg)
	if err != nil {
		return nil, err
	}
	return mtls.Secure(t, func() (*tls.Config, *mtls.Generation) { return cfg, nil }), nil
}

// SecureWithSecret returns t under mutual TLS 1.3, with no certificates to
// manage. A node proves that it knows current, and accepts peers that know
// current or one of alsoAccept. Space around a secret is ignored, and so is an
// empty one among alsoAccept.
//
// To change the secret one node at a time, take every node through each of
// these steps before the next: (old, new), then (new, old), then (new).
func SecureWithSecret(t Transport, current string, alsoAccept ...string) (Transport, error) {
	cfg, err := mtls.FromSecret(current, alsoAccept...)
	if err != nil {
		return nil, err
	}
	return mtls.Secure(t, func() (*tls.Config, *mtls.Generation) { return cfg, nil }), nil
}
