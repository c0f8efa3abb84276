package credentials

import (
	"bytes"
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/test/testcert"
)

func file(text string) input { return input{path: "file", text: text} }

func FuzzSecretFile(f *testing.F) {
	const good = "0123456789abcdefghij"
	seeds := []string{
		good, " " + good + "\r\n", `"` + good + `"`, byteOrderMark + good, "\xff\xfe" + good + "\x00", "short", "\n",
	}
	for _, text := range seeds {
		f.Add(text, "")
		f.Add(good, text)
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		s, err := parse(inputs{secret: file(first), acceptSecret: file(second)}, true)
		bare, bareErr := parse(inputs{secret: file(strings.TrimSpace(first)), acceptSecret: file(second + "\n")}, true)
		switch {
		case (err == nil) != (bareErr == nil):
			t.Errorf("spaces turn the error %v into %v", bareErr, err)
		case err != nil:
			if strings.Contains(err.Error(), good) {
				t.Errorf("the error shows the secret: %v", err)
			}
		case len(strings.TrimSpace(first)) < 16:
			t.Error("a short secret was accepted")
		case !bytes.Equal(publicKey(t, s), publicKey(t, bare)):
			t.Error("spaces make another secret")
		}
	})
}

func publicKey(t *testing.T, s *set) []byte {
	c, err := x509.ParseCertificate(s.config.Certificates[0].Certificate[0])
	if err != nil {
		t.Fatal(err)
	}
	return c.RawSubjectPublicKeyInfo
}

func FuzzCertificateFiles(f *testing.F) {
	ca := testcert.NewCA(f, time.Hour)
	own := ca.Issue(time.Hour)
	f.Add(own.Cert, own.Key, ca.Cert)
	f.Add(byteOrderMark+own.Cert+ca.Cert, own.Cert+own.Key, own.Key+ca.Cert)
	f.Add(own.Cert+ca.Cert[:100], own.Key, ca.Cert)
	f.Add(own.Cert, ca.Key, "")
	f.Fuzz(func(t *testing.T, certText, keyText, caText string) {
		s, err := parse(inputs{certificate: file(certText), key: file(keyText), authority: file(caText)}, true)
		if err == nil && (s.expiring == nil || !bytes.Equal(s.chain[0].Raw, s.config.Certificates[0].Certificate[0])) {
			t.Error("the certificate that was checked is not the one that peers are shown")
		}
	})
}
