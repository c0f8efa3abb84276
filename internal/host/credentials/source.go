package credentials

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// These variables hold the secrets themselves.
const (
	SecretVariable       = "PEERLOCK_SECRET"
	AcceptSecretVariable = "PEERLOCK_ACCEPT_SECRET"
)

// maxFile makes a read of /dev/urandom end.
const maxFile = 1 << 20

// A Source says where a node's credentials are. A secret's file wins over the secret.
type Source struct {
	Secret, SecretFile             string
	AcceptSecret, AcceptSecretFile string
	TLSCert, TLSKey, TLSCA         string // files
}

// HasSecret reports whether either secret is given.
func (s Source) HasSecret() bool {
	return s.Secret+s.SecretFile+s.AcceptSecret+s.AcceptSecretFile != ""
}

// HasCertificates reports whether any of the PEM files is given.
func (s Source) HasCertificates() bool { return s.TLSCert+s.TLSKey+s.TLSCA != "" }

// An input is one of the texts that credentials are made from.
type input struct {
	what     string // for messages
	variable string // that could hold it, if it is a secret
	path     string // "" if it is not from a file
	text     string
	renewed  bool // its file can be read again, as a pipe can't
}

// The indexes of inputs.
const (
	secret = iota
	acceptSecret
	certificate
	key
	authority
)

type inputs [authority + 1]input

// trust returns the texts that decide which peers are accepted.
func (in inputs) trust() [3]string {
	return [...]string{in[secret].text, in[acceptSecret].text, in[authority].text}
}

// read reads the files for the first time.
func (s Source) read() (in inputs, err error) {
	switch {
	case s.HasCertificates() && (s.TLSCert == "" || s.TLSKey == "" || s.TLSCA == ""):
		return in, errors.New("the TLS certificate, key and CA must each name a PEM file; " +
			"give all of --tls-cert, --tls-key and --tls-ca, or of PEERLOCK_TLS_CERT, _KEY and _CA")
	case s.HasSecret() && s.Secret+s.SecretFile == "":
		return in, fmt.Errorf("a second secret needs a first; set %s or %[1]s_FILE", SecretVariable)
	}
	in = inputs{
		secret: {what: "secret", variable: SecretVariable, path: s.SecretFile, text: s.Secret},
		acceptSecret: {
			what: "second secret", variable: AcceptSecretVariable, path: s.AcceptSecretFile, text: s.AcceptSecret,
		},
		certificate: {what: "certificate", path: s.TLSCert},
		key:         {what: "key", path: s.TLSKey},
		authority:   {what: "CA", path: s.TLSCA},
	}
	for i := range in {
		if one := &in[i]; one.path != "" {
			if err := one.read(); err != nil {
				return in, err
			}
			// The program may change its directory later.
			if one.path, err = filepath.Abs(one.path); err != nil {
				return in, err
			}
		}
	}
	return in, nil
}

// reread returns the inputs as their files are now.
func (in inputs) reread() (inputs, error) {
	for i := range in {
		if in[i].renewed {
			if err := in[i].read(); err != nil {
				return in, err
			}
		}
	}
	return in, nil
}

func (in *input) read() error {
	file, err := os.Open(in.path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && in.variable != "" && !looksLikePath(in.path):
		return fmt.Errorf("the %s file does not exist, and its name is not shown in case it is the secret itself; "+
			"give a file's name, or put the secret in %s", in.what, in.variable)
	case missing:
		return fmt.Errorf("%s does not exist", in)
	case err != nil:
		return fmt.Errorf("can't read the %s file: %w", in.what, err)
	}
	defer file.Close()
	info, statErr := file.Stat()
	text, err := io.ReadAll(io.LimitReader(file, maxFile))
	switch err := errors.Join(statErr, err); {
	case err != nil:
		return fmt.Errorf("can't read the %s file: %w", in.what, err)
	case len(text) == maxFile:
		return fmt.Errorf("%s is huge; check its name", in)
	}
	// Names such as /dev/stdin and /dev/fd/3 may come to mean another file.
	isStream := !info.Mode().IsRegular() || in.path == "/dev/stdin" || strings.HasPrefix(in.path, "/dev/fd/")
	in.text, in.renewed = string(text), !isStream
	return nil
}

// looksLikePath reports whether a name can't be a secret, which may contain slashes too.
func looksLikePath(name string) bool {
	for dir := filepath.Dir(name); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(dir); err == nil {
			return true
		}
	}
	return strings.HasPrefix(name, "./")
}

// String says where the text is from.
func (in *input) String() string {
	if in.path == "" {
		return in.variable
	}
	return fmt.Sprintf("the %s file %q", in.what, in.path)
}
