package credentials

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/host/mtls"
)

const byteOrderMark = "\ufeff"

// A set is credentials that are ready for use. It is immutable.
type set struct {
	config *tls.Config
	chain  []*x509.Certificate // the node's own first; empty under a secret
	from   inputs

	// generation is shared with the sets before it that trust the same peers.
	generation *mtls.Generation

	// expiring is the first certificate to expire of those that peers check, if known.
	expiring *x509.Certificate
}

// parse makes a set. It is told whether the node accepts connections.
func parse(in inputs, listens bool) (*set, error) {
	if in[certificate].path != "" {
		return parseCertificates(in, listens)
	}
	if in[secret].path != "" && strings.TrimSpace(in[secret].text) == "" {
		return nil, fmt.Errorf("%s is empty; fill it with `openssl rand -base64 32`", &in[secret])
	}
	if err := cmp.Or(checkSecret(&in[secret]), checkSecret(&in[acceptSecret])); err != nil {
		return nil, err
	}
	config, err := mtls.FromSecret(in[secret].text, in[acceptSecret].text)
	return &set{config: config, from: in}, err
}

// checkSecret refuses what editors and env files add, which would make another secret.
func checkSecret(in *input) error {
	switch text := strings.TrimSpace(in.text); {
	case strings.HasPrefix(text, byteOrderMark), strings.HasPrefix(text, "\xff\xfe") && strings.HasSuffix(text, "\x00"):
		return fmt.Errorf("%s begins with a byte order mark (BOM); save it as plain ASCII", in)
	case len(text) > 1 && text[0] == text[len(text)-1] && (text[0] == '"' || text[0] == '\''):
		return fmt.Errorf("%s has quotes round the secret; remove them", in)
	}
	return nil
}

func parseCertificates(in inputs, listens bool) (*set, error) {
	chain, chainErr := certificates(&in[certificate])
	roots, rootsErr := certificates(&in[authority])
	if err := cmp.Or(chainErr, rootsErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(pemText(&in[certificate]), pemText(&in[key]))
	if err != nil {
		return nil, fmt.Errorf("%s must hold the unencrypted key of %s: %w", &in[key], &in[certificate], err)
	}
	if err := checkUsage(chain[0], listens); err != nil {
		return nil, fmt.Errorf("%s %w", &in[certificate], err)
	}
	s := &set{chain: chain, from: in}
	given := &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: pool(roots)}
	if s.config, err = mtls.FromCertificates(given); err != nil {
		return nil, err
	}
	s.findExpiry()
	return s, nil
}

func pemText(in *input) []byte { return []byte(strings.TrimPrefix(in.text, byteOrderMark)) }

// certificates refuses a file that ends within a block, where package tls would go on
// with the blocks before it.
func certificates(in *input) (found []*x509.Certificate, err error) {
	block, rest := pem.Decode(pemText(in))
	for ; block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		if c, err := x509.ParseCertificate(block.Bytes); err == nil { // a bundle may have some that Go refuses
			found = append(found, c)
		}
	}
	switch {
	case strings.Contains(string(rest), "-----"):
		return nil, fmt.Errorf("%s is cut short or damaged", in)
	case found == nil:
		return nil, fmt.Errorf("%s holds no PEM certificate", in)
	}
	return found, nil
}

func pool(all []*x509.Certificate) *x509.CertPool {
	p := x509.NewCertPool()
	for _, c := range all {
		p.AddCert(c)
	}
	return p
}

func checkUsage(leaf *x509.Certificate, listens bool) error {
	allows := func(usage x509.ExtKeyUsage) bool {
		unrestricted := len(leaf.ExtKeyUsage)+len(leaf.UnknownExtKeyUsage) == 0 ||
			slices.Contains(leaf.ExtKeyUsage, x509.ExtKeyUsageAny)
		return unrestricted || slices.Contains(leaf.ExtKeyUsage, usage)
	}
	const lacks = "does not allow %s, which a node needs to %s; issue it with extendedKeyUsage=serverAuth,clientAuth"
	switch {
	case !allows(x509.ExtKeyUsageClientAuth):
		return fmt.Errorf(lacks, "clientAuth", "dial the members")
	case listens && !allows(x509.ExtKeyUsageServerAuth):
		return fmt.Errorf(lacks, "serverAuth", "accept connections")
	}
	return nil
}

// verify checks the node's certificate as a peer with the same authorities would.
func (s *set) verify(at time.Time) ([][]*x509.Certificate, error) {
	return s.chain[0].Verify(x509.VerifyOptions{
		Roots: s.config.RootCAs, Intermediates: pool(s.chain[1:]), CurrentTime: at,
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	})
}

// findExpiry takes the chain that lasts longest, since a CA may expire before what it has signed.
func (s *set) findExpiry() {
	byEnd := func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }
	chains, err := s.verify(time.Now())
	if err != nil { // it may have expired, or peers may trust other authorities
		chains, _ = s.verify(s.chain[0].NotBefore)
	}
	var ends []*x509.Certificate
	for _, chain := range chains {
		ends = append(ends, slices.MinFunc(chain, byEnd))
	}
	s.expiring = s.chain[0]
	if ends != nil {
		s.expiring = slices.MaxFunc(ends, byEnd)
	}
}
