package peerlockkube_test

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	peerlockkube "github.com/peerlock/peerlock/contrib/kubernetes"
	"github.com/peerlock/peerlock/internal/test/testproc"
	"github.com/peerlock/peerlock/internal/test/testserver"
	"github.com/peerlock/peerlock/registry"
)

// A namespace is new for one test, on the API server of .ci/servers.
type namespace struct {
	t     *testing.T
	name  string
	admin *rest.Config
}

func newNamespace(t *testing.T) namespace {
	n := namespace{t, strings.ToLower(rand.Text()), &rest.Config{
		Host:            testserver.Getenv(t, "TEST_KUBERNETES"),
		BearerToken:     os.Getenv("TEST_KUBERNETES_TOKEN"),
		TLSClientConfig: rest.TLSClientConfig{CAFile: os.Getenv("TEST_KUBERNETES_CA")},
	}}
	n.do(http.MethodPost, "/api/v1/namespaces", "metadata: {name: '"+n.name+"'}")
	return n
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// relayed returns a configuration that connects through a new relay.
func relayed(t *testing.T, config *rest.Config) (*rest.Config, *testserver.Relay) {
	relay := testserver.NewRelay(t, strings.TrimPrefix(config.Host, "https://"))
	config = rest.CopyConfig(config)
	config.Host = "https://" + relay.Addr
	return config, relay
}

// do makes a request as the administrator.
func (n namespace) do(method, path, body string) []byte {
	n.t.Helper()
	client, err := rest.HTTPClientFor(n.admin)
	must(n.t, err)
	request, err := http.NewRequest(method, n.admin.Host+path, strings.NewReader(body))
	must(n.t, err)
	request.Header.Set("Content-Type", "application/yaml")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/apply-patch+yaml")
	}
	reply, err := client.Do(request)
	must(n.t, err)
	defer reply.Body.Close()
	answer, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode >= 300 {
		n.t.Fatalf("%s %s: %s, %v", method, path, answer, err)
	}
	return answer
}

func (n namespace) path(resource string) string {
	if strings.HasPrefix(resource, "role") {
		return "/apis/rbac.authorization.k8s.io/v1/namespaces/" + n.name + "/" + resource
	}
	return "/api/v1/namespaces/" + n.name + "/" + resource
}

// apply is kubectl apply --server-side.
func (n namespace) apply(manifest string) {
	for doc := range strings.SplitSeq(manifest, "\n---\n") {
		var object struct {
			Kind     string
			Metadata struct{ Name string }
		}
		must(n.t, yaml.Unmarshal([]byte(doc), &object))
		path := n.path(strings.ToLower(object.Kind) + "s/" + object.Metadata.Name)
		n.do(http.MethodPatch, path+"?fieldManager=test&fieldValidation=Strict", doc)
	}
}

// account applies rbac.yaml with these replacements, and logs in as its service account.
func (n namespace) account(oldnew ...string) *rest.Config {
	manifest, err := os.ReadFile("rbac.yaml")
	must(n.t, err)
	n.apply(strings.NewReplacer(oldnew...).Replace(string(manifest)))
	var request struct{ Status struct{ Token string } }
	must(n.t, json.Unmarshal(n.do(http.MethodPost, n.path("serviceaccounts/billing/token"), "spec: {}"), &request))
	config := rest.CopyConfig(n.admin)
	config.BearerToken = request.Status.Token

	// The authorizer learns of a Role a moment after it is written.
	client, err := rest.HTTPClientFor(config)
	must(n.t, err)
	testproc.Eventually(n.t, "the Role to take effect", func() bool {
		reply, err := client.Post(config.Host+"/apis/authorization.k8s.io/v1/selfsubjectrulesreviews",
			"application/yaml", strings.NewReader("spec: {namespace: '"+n.name+"'}"))
		must(n.t, err)
		defer reply.Body.Close()
		rules, err := io.ReadAll(reply.Body)
		return err == nil && strings.Contains(string(rules), "peerlock.billing.")
	})
	return config
}

func (n namespace) registry(config *rest.Config) registry.Registry {
	return peerlockkube.RegistryFor(config, n.name, "billing")
}
