package peerlockkube_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	peerlockkube "github.com/peerlock/peerlock/contrib/kubernetes"
	"github.com/peerlock/peerlock/registry"
	"github.com/peerlock/peerlock/registry/registrytest"
)

func swap(t *testing.T, r registry.Registry, key, version string) string {
	t.Helper()
	next, err := r.Swap(t.Context(), key, version, []byte(key))
	must(t, err)
	if value, current, err := r.Get(t.Context(), key); err != nil || current != next || string(value) != key {
		t.Fatalf("got %q, %q, %v, want %q, %q", value, current, err, key, next)
	}
	return next
}

func refusesSwap(t *testing.T, r registry.Registry, key string, want ...string) {
	t.Helper()
	_, err := r.Swap(t.Context(), key, "", []byte("hunter2"))
	for _, words := range want {
		failed := err != nil && !errors.Is(err, registry.ErrConflict)
		if !failed || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no secret", err, words)
		}
	}
}

func TestConformanceWithTheRightToCreate(t *testing.T) {
	n := newNamespace(t)
	must(t, registrytest.Check(t.Context(), func() registry.Registry { return n.registry(n.admin) }, func() error {
		n.do(http.MethodDelete, n.path("secrets"), "")
		return nil
	}))
}

func TestConformanceUnderTheDocumentedRole(t *testing.T) {
	n := newNamespace(t)
	var names []string
	for _, key := range registrytest.Keys() {
		names = append(names, "peerlock.billing."+key)
	}
	empty := func() error {
		n.do(http.MethodDelete, n.path("secrets"), "")
		for _, name := range names {
			n.do(http.MethodPost, n.path("secrets"), "metadata: {name: "+name+"}")
		}
		return nil
	}
	config := n.account("resourceNames: [", "resourceNames: ["+strings.Join(names, ", ")+", ")
	must(t, empty())
	must(t, registrytest.Check(t.Context(), func() registry.Registry { return n.registry(config) }, empty))
}

func TestTheManifestIsEnoughAndCanBeAppliedAgain(t *testing.T) {
	n := newNamespace(t)
	r := n.registry(n.account())
	for _, key := range []string{"slot-0", "slot-1", "slot-2"} {
		version := swap(t, r, key, "")
		n.account()
		swap(t, r, key, version)
	}
}

func TestMissingRightsAreExplained(t *testing.T) {
	for kept, missing := range map[string]string{"[get]": "cannot update", "[update]": "cannot get"} {
		n := newNamespace(t)
		r := n.registry(n.account("[get, update]", kept))
		refusesSwap(t, r, "slot-0", missing, "peerlock.billing.slot-0", "rbac.yaml")
	}

	n := newNamespace(t)
	config := n.account()
	refusesSwap(t, peerlockkube.RegistryFor(config, n.name, "other"), "slot-0", "cannot get", "rbac.yaml")
	n.do(http.MethodDelete, n.path("secrets"), "")
	refusesSwap(t, n.registry(config), "slot-0", "cannot create", "peerlock.billing.slot-0", "makes the Secrets")
	refusesSwap(t, peerlockkube.RegistryFor(n.admin, "nowhere", "billing"), "slot-0", `namespaces "nowhere" not found`)
	config.BearerToken = "hunter2"
	refusesSwap(t, n.registry(config), "slot-0", "token is current")
}

func TestTheRateLimitIsIgnored(t *testing.T) {
	n := newNamespace(t)
	config := rest.CopyConfig(n.admin)
	config.RateLimiter = flowcontrol.NewFakeNeverRateLimiter()
	swap(t, n.registry(config), "k", "")

	config.RateLimiter, config.QPS, config.Burst = nil, 0.0001, 1
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := n.registry(config).Swap(ctx, "other", "", nil)
	must(t, err)
}

func TestSilentConnectionsCostOneCall(t *testing.T) {
	n := newNamespace(t)
	config, relay := relayed(t, n.admin)
	r := n.registry(config)
	version := swap(t, r, "k", "")
	var calls sync.WaitGroup
	for range 20 { // These leave several connections idle.
		calls.Go(func() { _, _, _ = r.Get(t.Context(), "k") })
	}
	calls.Wait()
	relay.Mute()

	get := func(timeout time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		_, _, err := r.Get(ctx, "k")
		return err
	}
	// A connection that was still being made may answer, and then it is the next to fall silent.
	for get(500*time.Millisecond) == nil {
		relay.Mute()
	}
	must(t, get(30*time.Second))
	swap(t, r, "k", version)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// beforeFirstUpdate returns a registry that calls f just before it sends an update.
func (n namespace) beforeFirstUpdate(f func(*http.Request)) registry.Registry {
	config, called := rest.CopyConfig(n.admin), false
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method == http.MethodPut && !called {
				called = true
				f(r)
			}
			return next.RoundTrip(r)
		})
	})
	return n.registry(config)
}

func TestALabelIsNoConflictAndIsKept(t *testing.T) {
	n := newNamespace(t)
	r := n.beforeFirstUpdate(func(*http.Request) {
		n.apply("{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.k, labels: {team: payments}}}")
	})
	swap(t, r, "k", swap(t, r, "k", ""))
	secret := n.do(http.MethodGet, n.path("secrets/peerlock.billing.k"), "")
	if !strings.Contains(string(secret), "payments") {
		t.Errorf("the label is gone: %s", secret)
	}
}

func TestARepeatedWriteIsNoConflict(t *testing.T) {
	n := newNamespace(t)
	r := n.beforeFirstUpdate(func(r *http.Request) {
		body, err := io.ReadAll(r.Body)
		must(t, err)
		r.Body = io.NopCloser(bytes.NewReader(body))
		n.do(r.Method, r.URL.Path, string(body))
	})
	swap(t, r, "k", swap(t, r, "k", ""))
}

func TestADeletionDuringASwapIsAConflict(t *testing.T) {
	n := newNamespace(t)
	r := n.beforeFirstUpdate(func(*http.Request) { n.do(http.MethodDelete, n.path("secrets"), "") })
	if _, err := r.Swap(t.Context(), "k", swap(t, r, "k", ""), nil); !errors.Is(err, registry.ErrConflict) {
		t.Errorf("got %v", err)
	}
}

func TestAProxysNotFoundIsNotAnAbsentRecord(t *testing.T) {
	proxy := httptest.NewServer(http.NotFoundHandler())
	defer proxy.Close()
	r := peerlockkube.RegistryFor(&rest.Config{Host: proxy.URL}, "default", "billing")
	if _, _, err := r.Get(t.Context(), "k"); err == nil {
		t.Error("the record was reported absent")
	}
}

func TestBadArguments(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a request was sent")
	}))
	defer server.Close()
	config := &rest.Config{Host: server.URL}
	refusesSwap(t, peerlockkube.RegistryFor(nil, "default", "billing"), "k", "is nil")
	for _, name := range []string{"", "Billing", "billing ", "a.b", strings.Repeat("a", 64)} {
		refusesSwap(t, peerlockkube.RegistryFor(config, "default", name), "k", "bad cluster name: use")
		refusesSwap(t, peerlockkube.RegistryFor(config, name, "billing"), "k", "bad namespace: use")
		refusesSwap(t, peerlockkube.RegistryFor(config, "default", "billing"), name, "bad key")
	}
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	refusesSwap(t, peerlockkube.Registry("billing"), "k", "run in a pod")
}
