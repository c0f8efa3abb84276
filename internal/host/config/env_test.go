package config_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/internal/host/mtls"
	"github.com/peerlock/peerlock/internal/test/testcert"
	"github.com/peerlock/peerlock/internal/test/testnet"
	"github.com/peerlock/peerlock/store"
	"github.com/peerlock/peerlock/transport"
)

const (
	envSecret  = "the secret of the environment"
	nextSecret = "the secret that comes after it"
	year       = 365 * 24 * time.Hour
)

// A site is a cluster of one member, in fake time, whose settings are in the environment.
type site struct {
	*testing.T
	network *transport.Network
	log     testnet.Log
}

func atSite(t *testing.T, test func(*site)) {
	synctest.Test(t, func(t *testing.T) {
		s := &site{T: t, network: transport.NewNetwork()}
		s.setenv("PEERLOCK_ID=a", "PEERLOCK_PEERS=a=127.0.0.1:1,\n")
		test(s)
	})
}

func (s *site) setenv(entries ...string) {
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		s.Setenv(name, value)
	}
}

func (s *site) write(path, text string) string {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.Fatal(err)
	}
	return path
}

func (s *site) file(text string) string { return s.write(filepath.Join(s.TempDir(), "file"), text) }

func (s *site) member(opts ...peerlock.Option) *peerlock.Node {
	s.Helper()
	node, err := peerlock.New(append(opts, peerlock.WithStore(store.NewMemory()),
		peerlock.WithTransport(s.network.Host("127.0.0.1")),
		peerlock.WithLogger(slog.New(slog.NewTextHandler(&s.log, nil))))...)
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { node.Close() })
	time.Sleep(node.Status().TTL) // for the founding
	s.ready(node, "")
	return node
}

// ready checks that a node becomes ready, or else that it has the problem.
func (s *site) ready(node *peerlock.Node, problem string) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), 2*time.Second)
	defer cancel()
	err, status := node.Ready(ctx), node.Status()
	if status.Ready != (problem == "") || errors.Is(err, peerlock.ErrNoQuorum) == status.Ready ||
		!strings.Contains(status.Problem, problem) || err != nil && !strings.Contains(err.Error(), problem) {
		s.Fatalf("got %v and the problem %q; want %q", err, status.Problem, problem)
	}
}

func (s *site) client(opts ...peerlock.Option) *peerlock.Node {
	s.Helper()
	node, err := peerlock.New(append(opts, peerlock.AsClient(), peerlock.WithPeers("127.0.0.1:1"),
		peerlock.WithTransport(s.network.Host("client")), peerlock.WithLogger(slog.New(slog.DiscardHandler)))...)
	if err != nil {
		s.Fatal(err)
	}
	return node
}

// join is ready for a new client.
func (s *site) join(problem string, security peerlock.Option) {
	s.Helper()
	node := s.client(security)
	defer node.Close()
	s.ready(node, problem)
}

// hold has a new client of that ID take the lock of that name.
func (s *site) hold(name string, security peerlock.Option) *peerlock.Lock {
	s.Helper()
	node := s.client(security, peerlock.WithID(name))
	s.Cleanup(func() { node.Close() })
	lock, err := node.Lock(s.Context(), name)
	if err != nil {
		s.Fatal(err)
	}
	return lock
}

// drained lets changed files take their full effect, and checks what has become of two locks.
func (s *site) drained(renewed, outdated *peerlock.Lock, want error) {
	s.Helper()
	time.Sleep(mtls.DrainTime + 10*time.Second)
	if renewed.Err() != nil || !errors.Is(outdated.Err(), want) {
		s.Fatalf("got %v and %v; want nil and %v", renewed.Err(), outdated.Err(), want)
	}
}

// logs lets the member look at its files, and checks the lines that it has logged by then.
func (s *site) logs(text string, want int) {
	s.Helper()
	time.Sleep(2 * time.Second)
	if got := strings.Count(s.log.String(), text); got != want {
		s.Fatalf("got %q %d times, want %d:\n%s", text, got, want, &s.log)
	}
}

// warns checks that the node's status has that text in its warning, or none if the text is empty.
func (s *site) warns(node *peerlock.Node, text string) {
	s.Helper()
	if got := node.Status().Warning; !strings.Contains(got, text) || text == "" && got != "" {
		s.Errorf("the warning is %q, want %q", got, text)
	}
}

func (s *site) certificate(p, ca testcert.Pair) peerlock.Option {
	pair, err := tls.X509KeyPair([]byte(p.Cert), []byte(p.Key))
	roots := x509.NewCertPool()
	if err != nil || !roots.AppendCertsFromPEM([]byte(ca.Cert)) {
		s.Fatal(err)
	}
	return peerlock.WithTLS(&tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: roots})
}

func TestVariablesWinOverEarlierOptionsOnly(t *testing.T) {
	atSite(t, func(s *site) {
		s.setenv("PEERLOCK_TTL= 7 ", "PEERLOCK_ALGORITHM=Centralised", "PEERLOCK_ELECTION=ring", "PEERLOCK_REPLICAS=",
			"PEERLOCK_VIRTUAL_NODES=9", "PEERLOCK_SECRET="+envSecret+"\n")
		got := s.member(peerlock.WithTTL(time.Second), peerlock.WithReplicas(5), peerlock.WithInsecure(),
			peerlock.FromEnv(), peerlock.WithElection(peerlock.RingMax)).Status()
		if got.ID != "a" || got.TTL != 7*time.Second || got.Algorithm != peerlock.Centralized ||
			got.Election != peerlock.RingMax || got.Replicas != 5 || got.VirtualNodes != 9 {
			t.Errorf("got %+v", got)
		}
		s.join("", peerlock.WithSecret(envSecret))
		s.join("TLS", peerlock.WithInsecure())
	})
	atSite(t, func(s *site) {
		s.setenv(testcert.NewCA(s, year).Files("not read").Env()...)
		s.member(peerlock.FromEnv(), peerlock.WithSecret(nextSecret))
		s.join("", peerlock.WithSecret(nextSecret))
	})
}

func TestAVariableCanTakeWithInsecureBack(t *testing.T) {
	for value, want := range map[string]bool{"": true, "false": false} {
		t.Setenv("PEERLOCK_INSECURE", value)
		o := config.Options{Insecure: true}
		if config.FromEnv(&o); o.Insecure != want {
			t.Errorf("with PEERLOCK_INSECURE=%s, Insecure is %v", value, o.Insecure)
		}
	}
}

func TestABadVariableIsNamed(t *testing.T) {
	for env, want := range map[string]string{
		"PEERLOCK_TTL=5000":                                "in PEERLOCK_TTL: give a unit",
		"PEERLOCK_TTL=0":                                   "in PEERLOCK_TTL: give at least 100ms",
		"PEERLOCK_TTL=1ms":                                 "give PEERLOCK_TTL or WithTTL at least",
		"PEERLOCK_REPLICAS=many":                           "in PEERLOCK_REPLICAS: give a whole number",
		"PEERLOCK_ELECTION=raft":                           "choose from bully",
		"PEERLOCK_INSECURE=yes":                            "true or false",
		"PEERLOCK_PEERS=":                                  "with PEERLOCK_PEERS",
		"PEERLOCK_DATA_DIR=":                               "with PEERLOCK_DATA_DIR",
		"PEERLOCK_ACCEPT_SECRET=" + envSecret:              "needs a first",
		`PEERLOCK_SECRET="` + envSecret + `"`:              "PEERLOCK_SECRET has quotes",
		"PEERLOCK_INSECURE=1;PEERLOCK_SECRET=" + envSecret: "(PEERLOCK_INSECURE) contradict",
	} {
		atSite(t, func(s *site) {
			s.setenv("PEERLOCK_DATA_DIR=" + s.TempDir())
			s.setenv(strings.Split(env, ";")...)
			if _, err := peerlock.New(peerlock.FromEnv()); err == nil || !strings.Contains(err.Error(), want) ||
				strings.Contains(err.Error(), envSecret) {
				t.Errorf("%s: got %v, want %q", env, err, want)
			}
		})
	}
}

func TestSecretFilesAreReadAgain(t *testing.T) {
	atSite(t, func(s *site) {
		own, accepted := s.file(envSecret), s.file("")
		s.setenv("PEERLOCK_SECRET_FILE="+own, "PEERLOCK_ACCEPT_SECRET_FILE="+accepted)
		node := s.member(peerlock.FromEnv())
		s.write(accepted, nextSecret)
		s.logs("loaded", 1)
		s.join("", peerlock.WithSecret(nextSecret, envSecret))

		for i, half := range []string{"", nextSecret[:5], nextSecret[:20], envSecret[:20]} {
			s.write(own, half)
			s.logs("the old ones stay", i+1)
			s.warns(node, "the old ones stay")
			s.join("", peerlock.WithSecret(envSecret))
		}
		s.write(own, nextSecret)
		s.write(accepted, "")
		s.logs("loaded", 2)
		s.warns(node, "")
		s.join("", peerlock.WithSecret(nextSecret))
		s.join("secret", peerlock.WithSecret(envSecret, nextSecret))
	})
}

func TestAChangeOfSecretShutsOutOnlyTheOldOne(t *testing.T) {
	atSite(t, func(s *site) {
		own, accepted := s.file(envSecret), s.file("")
		s.setenv("PEERLOCK_SECRET_FILE="+own, "PEERLOCK_ACCEPT_SECRET_FILE="+accepted)
		s.member(peerlock.FromEnv())
		renewed, outdated := s.hold("renewed", peerlock.FromEnv()), s.hold("outdated",
			peerlock.WithSecret(envSecret, nextSecret))
		s.write(accepted, nextSecret)
		s.drained(renewed, outdated, nil)
		s.write(own, nextSecret)
		s.write(accepted, envSecret)
		s.drained(renewed, outdated, nil)
		s.write(accepted, "")
		s.drained(renewed, outdated, peerlock.ErrLost)
	})
}

func TestAChangeOfCAShutsOutOnlyTheOldOne(t *testing.T) {
	atSite(t, func(s *site) {
		oldCA, newCA := testcert.NewCA(s, year), testcert.NewCA(s, year)
		files := oldCA.Issue(year).Files(oldCA.Cert)
		s.setenv(files.Env()...)
		s.member(peerlock.FromEnv())
		renewed, outdated := s.hold("renewed", peerlock.FromEnv()), s.hold("outdated",
			s.certificate(oldCA.Issue(year), oldCA))
		files.Write(files.CA, oldCA.Cert+newCA.Cert)
		s.drained(renewed, outdated, nil)
		// The outdated client would refuse this certificate, so it shows that no connection is made anew.
		files.Renew(newCA.Issue(year))
		s.drained(renewed, outdated, nil)
		files.Write(files.CA, newCA.Cert)
		s.drained(renewed, outdated, peerlock.ErrLost)
	})
}

func TestOnlyAWholeRenewalIsTakenUp(t *testing.T) {
	atSite(t, func(s *site) {
		oldCA, newCA := testcert.NewCA(s, year), testcert.NewCA(s, year)
		files, next := oldCA.Issue(year/2).Files(oldCA.Cert), newCA.Issue(year/2)
		s.setenv(files.Env()...)
		s.member(peerlock.FromEnv())
		for _, step := range []struct {
			do    func()
			cause string
		}{
			{func() { os.Remove(files.Cert) }, "does not exist"},
			{func() { files.Write(files.Cert, next.Cert[:100]) }, "node.crt\\\" is cut short"},
			{func() { files.Write(files.Cert, next.Cert) }, "does not match"},
			{func() { files.Write(files.Key, next.Key) }, "does not verify against"},
			{func() { files.Write(files.CA, newCA.Cert+oldCA.Cert[:100]) }, "ca.crt\\\" is cut short"},
		} {
			step.do()
			s.logs(step.cause, 1)
			s.join("", s.certificate(oldCA.Issue(year), oldCA))
			s.logs(step.cause, 1)
		}
		files.Write(files.CA, "\ufeff"+newCA.Cert)
		s.logs("loaded", 1)
		s.join("", s.certificate(newCA.Issue(year), newCA))
		s.join("certificate", s.certificate(oldCA.Issue(year), newCA))
		s.join("expired", s.certificate(newCA.Issue(-time.Minute), newCA))
		s.join("certificate", s.certificate(newCA.Issue(year, x509.ExtKeyUsageServerAuth), newCA))
	})
}

func TestAnExpiryIsForetoldAndEndsReadiness(t *testing.T) {
	const life = 20 * time.Second
	for subject, lives := range map[string][2]time.Duration{"this node's certificate": {year, life},
		"this node's CA": {life, year}} {
		atSite(t, func(s *site) {
			ca := testcert.NewCA(s, lives[0])
			files := ca.Issue(lives[1]).Files(ca.Cert)
			s.setenv(files.Env()...)
			node := s.member(peerlock.FromEnv())
			s.logs(subject+" expires soon", 1)
			s.warns(node, subject+" expires at")
			time.Sleep(life)
			s.ready(node, subject+" expired at")
			s.logs(subject+" has expired", 1)

			ca = testcert.NewCA(s, year)
			files.Renew(ca.Issue(year))
			files.Write(files.CA, ca.Cert)
			s.ready(node, "")
			s.logs("expires soon", 1)
			s.warns(node, "")
		})
	}
	atSite(t, func(s *site) {
		ca := testcert.NewCA(s, year)
		node := s.member(peerlock.FromEnv(), s.certificate(ca.Issue(life), ca))
		time.Sleep(life)
		s.ready(node, "certificate expired at")
	})
}
