package mtls

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// minSecret is the fewest bytes in a secret. Anyone who can connect sees a
// public key derived from it, and can then guess offline.
const minSecret = 16

// FromSecret returns a config that proves knowledge of current, and accepts peers that know
// current or one of alsoAccept.
func FromSecret(current string, alsoAccept ...string) (*tls.Config, error) {
	own, err := deriveKey(current)
	if err != nil {
		return nil, fmt.Errorf("the secret %w", err)
	}
	accepted := []ed25519.PublicKey{own.Public().(ed25519.PublicKey)}
	for i, secret := range alsoAccept {
		if strings.TrimSpace(secret) == "" {
			continue // as from a variable that is set only during a change
		}
		key, err := deriveKey(secret)
		if err != nil {
			return nil, fmt.Errorf("additional secret %d %w", i+1, err)
		}
		accepted = append(accepted, key.Public().(ed25519.PublicKey))
	}
	blank := new(x509.Certificate) // only its key matters
	der, err := x509.CreateCertificate(rand.Reader, blank, blank, own.Public(), own)
	if err != nil {
		return nil, fmt.Errorf("make a certificate from the secret: %w", err)
	}
	return tune(&tls.Config{
		Certificates:       []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: own}},
		ServerName:         "peerlock",
		ClientAuth:         tls.RequireAnyClientCert,
		InsecureSkipVerify: true, // VerifyConnection pins the peer's key instead
		VerifyConnection: func(state tls.ConnectionState) error {
			shown := state.PeerCertificates[0].PublicKey
			if slices.ContainsFunc(accepted, func(key ed25519.PublicKey) bool { return key.Equal(shown) }) {
				return nil
			}
			return errors.New("the peer's key matches no accepted secret")
		},
	}), nil
}

// deriveKey is part of the wire format: nodes of all releases must agree on it.
func deriveKey(secret string) (ed25519.PrivateKey, error) {
	const fix = "make one with `openssl rand -base64 32` and give it to every node"
	secret = strings.TrimSpace(secret)
	if secret == "" {
		return nil, errors.New("is empty: " + fix)
	}
	if len(secret) < minSecret {
		return nil, fmt.Errorf("is shorter than %d bytes: %s", minSecret, fix)
	}
	seed, err := hkdf.Key(sha256.New, []byte(secret), nil, "peerlock transport key 1", ed25519.SeedSize)
	if err != nil {
		return nil, fmt.Errorf("gives no key: %w", err)
	}
	return ed25519.NewKeyFromSeed(seed), nil
}
