// Package credentials holds a node's secret or certificates. It reads them from files,
// takes up their renewals, and says when a certificate expires.
package credentials

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/internal/host/mtls"
)

const (
	// pollTime is the time between two reads of the files. Their times of change would
	// miss a swapped link or a copy that keeps them.
	pollTime = 500 * time.Millisecond

	// An expiry is near in the last quarter of a certificate's life, but at most this long before.
	maxNotice = 30 * 24 * time.Hour

	reminder = time.Hour // between two lines about one lasting problem

	unusable = "the changed credentials can't be used, so the old ones stay"
)

// A Keeper has a node's current credentials. It is safe for concurrent use.
type Keeper struct {
	current atomic.Pointer[set]
	listens bool
	refusal atomic.Pointer[error] // why the changed files can't be used, while that lasts
}

func keep(s *set, listens bool, err error) (*Keeper, error) {
	if err != nil {
		return nil, err
	}
	s.generation = new(mtls.Generation)
	k := &Keeper{listens: listens}
	k.current.Store(s)
	return k, nil
}

// Load reads credentials. It is told whether the node accepts connections. A certificate
// that has expired is no error, because it may yet be renewed.
func Load(source Source, listens bool) (*Keeper, error) {
	in, err := source.read()
	if err != nil {
		return nil, err
	}
	s, err := parse(in, listens)
	return keep(s, listens, err)
}

// FromSecret returns a Keeper of secrets that never change.
func FromSecret(current string, alsoAccept ...string) (*Keeper, error) {
	config, err := mtls.FromSecret(current, alsoAccept...)
	return keep(&set{config: config}, false, err)
}

// FromTLS returns a Keeper of a user's config. It knows of an expiry only if the config has
// one certificate, and no function that could choose another.
func FromTLS(config *tls.Config) (*Keeper, error) {
	config, err := mtls.FromCertificates(config)
	s := &set{config: config}
	if err == nil && len(config.Certificates) == 1 && len(config.Certificates[0].Certificate) > 0 &&
		config.GetCertificate == nil && config.GetClientCertificate == nil && config.GetConfigForClient == nil {
		s.expiring, _ = x509.ParseCertificate(config.Certificates[0].Certificate[0]) // if not, peers say what is wrong
	}
	return keep(s, false, err)
}

// Secure returns t under mutual TLS. Each new stream uses the credentials of that moment,
// and ends within [mtls.DrainTime] of a change of the secrets or the CA.
func (k *Keeper) Secure(t mtls.Transport) mtls.Transport {
	return mtls.Secure(t, func() (*tls.Config, *mtls.Generation) {
		s := k.current.Load()
		return s.config, s.generation
	})
}

// Problem says that the certificate has expired, or returns "". The Keeper may be nil.
func (k *Keeper) Problem() string {
	if k == nil {
		return ""
	}
	s := k.current.Load()
	if s.expiring == nil || !time.Now().After(s.expiring.NotAfter) {
		return ""
	}
	return fmt.Sprintf("%s expired at %s, so this node can make no new connections; renew it", s.describe(), s.expiry())
}

// Warning says what will become a problem unless somebody acts, or returns "". The Keeper may be nil.
func (k *Keeper) Warning() string {
	if k == nil {
		return ""
	}
	if err := k.refusal.Load(); err != nil {
		return fmt.Sprintf("%s: %v", unusable, *err)
	}
	if s := k.current.Load(); s.expiresSoon() {
		return fmt.Sprintf("%s expires at %s; renew it", s.describe(), s.expiry())
	}
	return ""
}

func (s *set) expiresSoon() bool {
	if s.expiring == nil {
		return false
	}
	left, life := time.Until(s.expiring.NotAfter), s.expiring.NotAfter.Sub(s.expiring.NotBefore)
	return 0 <= left && left < min(life/4, maxNotice)
}

func (s *set) describe() string {
	if len(s.chain) > 0 && s.expiring != s.chain[0] {
		return "the certificate of this node's CA"
	}
	return "this node's certificate"
}

func (s *set) expiry() string { return s.expiring.NotAfter.UTC().Format(time.RFC3339) }

// Watch takes up renewed files and warns of an expiry, until done is closed. It calls
// renewed after each change. The Keeper may be nil.
func (k *Keeper) Watch(done <-chan struct{}, report func(slog.Level, string, ...slog.Attr), renewed func()) {
	if k == nil {
		return
	}
	s := k.current.Load()
	if s.expiring == nil && !slices.ContainsFunc(s.from[:], func(in input) bool { return in.renewed }) {
		return
	}
	w := watcher{keeper: k, report: report, seen: s.from}
	for tick := time.Tick(pollTime); ; {
		if w.poll() {
			renewed()
		}
		w.warnOfExpiry()
		select {
		case <-tick:
		case <-done:
			return
		}
	}
}

// A watcher is what Watch remembers between polls.
type watcher struct {
	keeper *Keeper
	report func(slog.Level, string, ...slog.Attr)

	seen            inputs // by the last poll
	failed          bool   // the last poll found files that it could not use
	refusal, expiry notice
}

// A notice is a line that is repeated only now and then, unless its subject changes.
type notice struct {
	subject string
	at      time.Time
}

func (n *notice) due(subject string) bool {
	if subject == n.subject && time.Since(n.at) < reminder {
		return false
	}
	*n = notice{subject, time.Now()}
	return true
}

// poll reports whether it has taken up new credentials. Files are seldom replaced all at
// once, so it acts only on what two polls in a row have found.
func (w *watcher) poll() bool {
	old := w.keeper.current.Load()
	in, err := old.from.reread()
	steady, failedBefore := in == w.seen, w.failed
	w.seen, w.failed = in, err != nil
	if !steady || err == nil && in == old.from {
		w.refusal = notice{}
		w.keeper.refusal.Store(nil)
		return false
	}
	var next *set
	if err == nil {
		next, err = old.renew(in, w.keeper.listens)
	}
	w.failed = err != nil
	if w.failed {
		if failedBefore && w.refusal.due("") {
			w.keeper.refusal.Store(&err)
			w.report(slog.LevelWarn, unusable, slog.String("reason", err.Error()))
		}
		return false
	}
	next.generation = old.generation
	if in.trust() != old.from.trust() {
		old.generation.End()
		next.generation = new(mtls.Generation)
	}
	w.keeper.current.Store(next)
	w.keeper.refusal.Store(nil)
	if next.expiring == nil {
		w.report(slog.LevelInfo, "loaded the changed secret")
	} else {
		w.report(slog.LevelInfo, "loaded the renewed certificates", slog.String("until", next.expiry()))
	}
	return true
}

// renew refuses what looks unfinished: the start of a known secret, or a certificate that
// does not verify where the old one does, as when it arrives before its CA or its time.
func (s *set) renew(in inputs, listens bool) (*set, error) {
	next, err := parse(in, listens)
	if err != nil {
		return nil, err
	}
	if len(s.chain) > 0 {
		_, oldErr := s.verify(time.Now())
		if _, err := next.verify(time.Now()); err != nil && oldErr == nil {
			return nil, fmt.Errorf("%s does not verify against %s: %w", &in[certificate], &in[authority], err)
		}
	}
	for _, old := range s.from[:certificate] {
		for i := range certificate {
			known, text := strings.TrimSpace(old.text), strings.TrimSpace(in[i].text)
			if in[i] != s.from[i] && text != "" && text != known && strings.HasPrefix(known, text) {
				return nil, fmt.Errorf("%s is cut short", &in[i])
			}
		}
	}
	return next, nil
}

func (w *watcher) warnOfExpiry() {
	s := w.keeper.current.Load()
	if s.expiring == nil {
		return
	}
	switch {
	case time.Now().After(s.expiring.NotAfter):
		if w.expiry.due("after " + s.expiry()) {
			w.report(slog.LevelError, s.describe()+" has expired, so this node is not ready; renew it",
				slog.String("at", s.expiry()))
		}
	case s.expiresSoon() && w.expiry.due("before "+s.expiry()):
		w.report(slog.LevelWarn, s.describe()+" expires soon; renew it", slog.String("at", s.expiry()))
	}
}
