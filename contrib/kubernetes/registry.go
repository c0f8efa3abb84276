// Package peerlockkube keeps a peerlock registry in Kubernetes Secrets.
//
//	node, err := peerlock.New(peerlock.WithRegistry(peerlockkube.Registry("billing")))
//
// Each record is a Secret named peerlock.CLUSTER.KEY, since the records hold the
// cluster's generated secret. The file rbac.yaml beside this package makes those
// Secrets, and lets a service account get and update them and nothing else.
package peerlockkube

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/peerlock/peerlock/registry"
)

const (
	namespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

	// A record's version is not the resourceVersion, which repeats after etcd is restored
	// and changes when somebody adds a label. A Secret without one is an absent record.
	versionAnnotation = "peerlock/version"
	valueKey          = "value"

	nameRule = "use 1 to 63 lower-case letters, digits and inner hyphens"
)

// Registry returns a registry in the pod's own namespace, under its service account.
// Replicas that give the same cluster name form one cluster. A name is 1 to 63 lower-case
// letters, digits and inner hyphens. Any problem is reported by the result's calls.
func Registry(cluster string) registry.Registry {
	config, err := rest.InClusterConfig()
	var namespace []byte
	if err == nil {
		namespace, err = os.ReadFile(namespaceFile)
	}
	if err != nil {
		const fix = "run in a pod with automountServiceAccountToken, or use peerlockkube.RegistryFor"
		return &secrets{err: fmt.Errorf("%w: %s", err, fix)}
	}
	return RegistryFor(config, strings.TrimSpace(string(namespace)), cluster)
}

// RegistryFor is like [Registry], with an API server and a namespace of your choice.
// It ignores the configuration's rate limit, and uses HTTP/1.1.
func RegistryFor(config *rest.Config, namespace, cluster string) registry.Registry {
	switch {
	case config == nil:
		return &secrets{err: errors.New("the *rest.Config is nil: pass one, or use peerlockkube.Registry in a pod")}
	case !isLabel(namespace):
		return &secrets{err: errors.New("bad namespace: " + nameRule)}
	case !isLabel(cluster):
		return &secrets{err: errors.New("bad cluster name: " + nameRule)}
	}
	client, err := newClient(rest.CopyConfig(config))
	return &secrets{client, namespace, cluster, err}
}

func isLabel(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }

// newClient does without the generated clients, each of which links in every API group.
func newClient(config *rest.Config) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Secret{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	// The default of 5 requests a second would stall jobs, and a limiter that is shared
	// with the application could delay a renewal past its lease.
	config.QPS, config.RateLimiter = -1, nil
	// HTTP/2 has one connection, and goes on using it for 45 s after it has fallen silent.
	// Under HTTP/1.1 a request that is given up takes its connection with it.
	config.NextProtos = []string{"http/1.1"}
	return rest.RESTClientFor(config)
}

type secrets struct {
	client             *rest.RESTClient
	namespace, cluster string
	err                error // from the constructor
}

func (s *secrets) Get(ctx context.Context, key string) ([]byte, string, error) {
	secret, err := s.read(ctx, key)
	if err != nil {
		return nil, "", explain(err)
	}
	version := secret.Annotations[versionAnnotation]
	if version == "" {
		return nil, "", nil
	}
	return secret.Data[valueKey], version, nil
}

func (s *secrets) Swap(ctx context.Context, key, version string, value []byte) (string, error) {
	next := rand.Text()
	// The server refuses a write if the Secret has changed in any way since it was read.
	// The next round's read tells whether the record has.
	for range 10 {
		secret, err := s.read(ctx, key)
		if err != nil {
			return "", explain(err)
		}
		current := secret.Annotations[versionAnnotation]
		if current == next {
			return next, nil // client-go sent the write twice. etcd shows only what will last.
		}
		if current != version {
			return "", registry.ErrConflict
		}
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, versionAnnotation, next)
		secret.Data = map[string][]byte{valueKey: value}
		request, exists := s.client.Post(), secret.ResourceVersion != ""
		if exists {
			request = s.client.Put().Name(secret.Name)
		}
		err = s.send(ctx, request.Body(secret)).Error()
		if err == nil {
			return next, nil
		}
		changed := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || exists && apierrors.IsNotFound(err)
		if !changed {
			return "", explain(fmt.Errorf("writing the Secret %s: %w", secret.Name, err))
		}
	}
	return "", explain(fmt.Errorf("the Secret %s keeps changing: stop the controller that edits it", s.name(key)))
}

// name is unambiguous, because neither of its variable parts has a dot.
func (s *secrets) name(key string) string { return "peerlock." + s.cluster + "." + key }

// read returns a key's Secret, or a blank one if there is none. A GET that names no
// resourceVersion is linearizable.
func (s *secrets) read(ctx context.Context, key string) (*corev1.Secret, error) {
	if s.err != nil {
		return nil, s.err
	} else if !isLabel(key) {
		return nil, fmt.Errorf("bad key %.80q: %s", key, nameRule)
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: s.name(key)}}
	err := s.send(ctx, s.client.Get().Name(secret.Name)).Into(secret)
	// A 404 from a proxy on the way says nothing about the Secret.
	if apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) {
		return secret, nil
	}
	return secret, err
}

// send makes a request about Secrets. If that goes unanswered it closes the idle connections,
// which have often fallen silent together, and would each cost a call.
func (s *secrets) send(ctx context.Context, request *rest.Request) rest.Result {
	result := request.Namespace(s.namespace).Resource("secrets").Do(ctx)
	if ctx.Err() != nil {
		utilnet.CloseIdleConnectionsFor(s.client.Client.Transport)
	}
	return result
}

func explain(err error) error {
	var fix string
	switch {
	case apierrors.IsForbidden(err):
		fix = ": apply peerlock's contrib/kubernetes/rbac.yaml with this cluster name and service account, " +
			"which makes the Secrets and grants get and update on them"
	case apierrors.IsUnauthorized(err):
		fix = ": check that the service account exists and that its token is current"
	}
	return fmt.Errorf("registry: Kubernetes: %w%s", err, fix)
}
