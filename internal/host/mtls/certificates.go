package mtls

import (
	"cmp"
	"crypto/tls"
	"errors"
)

// FromCertificates checks a user's config, and returns a copy that serves both to listen and to dial.
func FromCertificates(cfg *tls.Config) (*tls.Config, error) {
	if cfg == nil {
		return nil, errors.New("the TLS config is nil: give one with Certificates and RootCAs")
	}
	if len(cfg.Certificates) == 0 &&
		(cfg.GetClientCertificate == nil || cfg.GetCertificate == nil && cfg.GetConfigForClient == nil) {
		return nil, errors.New("the TLS config has no certificate for this node: " +
			"set Certificates, or both GetCertificate and GetClientCertificate")
	}
	cfg, err := mutual(cfg)
	if err != nil {
		return nil, err
	}
	if choose := cfg.GetConfigForClient; choose != nil {
		// The config it returns replaces this one, so the same rules hold for it.
		cfg.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			if chosen == nil || err != nil {
				return nil, err
			}
			return mutual(chosen)
		}
	}
	return cfg, nil
}

// mutual returns a copy of cfg that verifies the peer in both directions.
func mutual(cfg *tls.Config) (*tls.Config, error) {
	cfg = cfg.Clone()
	cfg.RootCAs, cfg.ClientCAs = cmp.Or(cfg.RootCAs, cfg.ClientCAs), cmp.Or(cfg.ClientCAs, cfg.RootCAs)
	cfg.ClientAuth = tls.RequireAndVerifyClientCert
	switch {
	case cfg.MaxVersion != 0 && cfg.MaxVersion < tls.VersionTLS13:
		return nil, errors.New("the TLS config rules out TLS 1.3: leave MaxVersion unset")
	case cfg.InsecureSkipVerify && cfg.VerifyConnection == nil && cfg.VerifyPeerCertificate == nil:
		return nil, errors.New("the TLS config would trust any peer: " +
			"unset InsecureSkipVerify, or check the peer in VerifyConnection")
	case cfg.RootCAs == nil && !cfg.InsecureSkipVerify:
		return nil, errors.New("the TLS config names no authority to trust: " +
			"set RootCAs to the one that signs the nodes' certificates")
	case cfg.RootCAs == nil:
		cfg.ClientAuth = tls.RequireAnyClientCert // the config's own function verifies it
	}
	return tune(cfg), nil
}
