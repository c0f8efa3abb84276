package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/peerlock/peerlock"
)

const (
	secretVariable       = "PEERLOCK_SECRET"
	acceptSecretVariable = "PEERLOCK_ACCEPT_SECRET"

	maxSecret = 64 << 10 // so that --secret-file /dev/urandom ends
)

// security returns the options for the secrets and certificates that were given.
func (c *cluster) security() (opts []peerlock.Option, err error) {
	secret, err := readSecret(c.SecretFile, secretVariable)
	if err != nil {
		return nil, err
	}
	switch accepted, err := readSecret(c.AcceptSecretFile, acceptSecretVariable); {
	case err != nil:
		return nil, err
	case accepted != "" && secret == "":
		return nil, fmt.Errorf("a second secret needs a first; set --secret-file or %s", secretVariable)
	case accepted != "":
		opts = append(opts, peerlock.WithSecret(secret, accepted))
	case secret != "":
		opts = append(opts, peerlock.WithSecret(secret))
	}
	if c.TLSCert+c.TLSKey+c.TLSCA != "" {
		config, err := c.loadTLS()
		if err != nil {
			return nil, fmt.Errorf("--tls-cert, --tls-key and --tls-ca must each name a PEM file: %w", err)
		}
		opts = append(opts, peerlock.WithTLS(config))
	}
	if c.Insecure {
		opts = append(opts, peerlock.WithInsecure())
	}
	return opts, nil
}

// readSecret returns what is in the file, or in the variable if no file is named.
func readSecret(path, variable string) (string, error) {
	if path == "" {
		return os.Getenv(variable), nil
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) { // not shown, as it may be the secret itself
		return "", fmt.Errorf("can't read the secret: no such file; give a file's name, or put the secret in %s", variable)
	} else if err != nil {
		return "", fmt.Errorf("can't read the secret: %w", err)
	}
	defer file.Close()
	secret, err := io.ReadAll(io.LimitReader(file, maxSecret))
	if err != nil {
		return "", fmt.Errorf("can't read the secret: %w", err)
	}
	if len(secret) == 0 || len(secret) == maxSecret {
		return "", fmt.Errorf("the secret file %q is empty or huge; fill it with `openssl rand -base64 32`", path)
	}
	return string(secret), nil
}

func (c *cluster) loadTLS() (*tls.Config, error) {
	cert, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
	if err != nil {
		return nil, err
	}
	pem, err := os.ReadFile(c.TLSCA)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%q holds no certificate", c.TLSCA)
	}
	return &tls.Config{Certificates: []tls.Certificate{cert}, RootCAs: pool}, nil
}
