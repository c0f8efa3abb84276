package kubernetes_test

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/peerlock/peerlock/internal/test/testproc"
	"github.com/peerlock/peerlock/internal/test/testserver"
)

// A namespace is on the API server that .ci/servers has started.
type namespace struct {
	t      *testing.T
	name   string
	server *url.URL
	ca     []byte
	client http.Client
}

func newNamespace(t *testing.T) *namespace {
	server, err := url.Parse(testserver.Getenv(t, "TEST_KUBERNETES"))
	must(t, err)
	ca, err := os.ReadFile(os.Getenv("TEST_KUBERNETES_CA"))
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	n := &namespace{t: t, name: strings.ToLower(rand.Text()), server: server, ca: ca}
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	n.client = http.Client{Timeout: time.Minute, Transport: transport}
	const labels = "{pod-security.kubernetes.io/warn: restricted}"
	n.create("/api/v1/namespaces", "metadata: {name: '"+n.name+"', labels: "+labels+"}")
	return n
}

// kubeconfig writes the administrator's configuration for this namespace, and returns its path.
func (n *namespace) kubeconfig() (path string) {
	path = filepath.Join(n.t.TempDir(), "config")
	must(n.t, os.WriteFile(path, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: test,
		clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}],
		users: [{name: test, user: {token: %q}}],
		contexts: [{name: test, context: {cluster: test, user: test, namespace: %q}}]}`,
		n.server, os.Getenv("TEST_KUBERNETES_CA"), os.Getenv("TEST_KUBERNETES_TOKEN"), n.name), 0o600))
	return path
}

// create fails on an unknown field, and on a warning such as that of Pod Security.
func (n *namespace) create(path, object string) (answer []byte) {
	target := n.server.String() + path + "?fieldValidation=Strict"
	request, err := http.NewRequest(http.MethodPost, target, strings.NewReader(object))
	must(n.t, err)
	request.Header.Set("Content-Type", "application/yaml")
	request.Header.Set("Authorization", "Bearer "+os.Getenv("TEST_KUBERNETES_TOKEN"))
	response, err := n.client.Do(request)
	must(n.t, err)
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	must(n.t, err)
	if response.StatusCode != http.StatusCreated || response.Header.Get("Warning") != "" {
		n.t.Fatalf("%s: %s %s", path, response.Header.Get("Warning"), answer)
	}
	return answer
}

func (n *namespace) apply(manifest string) {
	text, err := os.ReadFile(manifest)
	must(n.t, err)
	for document := range bytes.SplitSeq(text, []byte("\n---\n")) {
		var o struct {
			Kind    string
			Version string `yaml:"apiVersion"`
		}
		must(n.t, yaml.Unmarshal(document, &o))
		group := "/apis/" + o.Version
		if o.Version == "v1" {
			group = "/api/v1"
		}
		n.create(fmt.Sprintf("%s/namespaces/%s/%ss", group, n.name, strings.ToLower(o.Kind)), string(document))
	}
}

// image returns a root directory with the application, and with what a kubelet would mount.
func (n *namespace) image(account string) (root string) {
	root = n.t.TempDir()
	build := exec.Command("go", "build", "-o", filepath.Join(root, "app"), "./app")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), n.t.Output()
	must(n.t, build.Run())
	var issued struct{ Status struct{ Token string } }
	answer := n.create("/api/v1/namespaces/"+n.name+"/serviceaccounts/"+account+"/token", "spec: {}")
	must(n.t, json.Unmarshal(answer, &issued))
	mount := filepath.Join(root, "var/run/secrets/kubernetes.io/serviceaccount")
	must(n.t, os.MkdirAll(mount, 0o700))
	files := map[string]string{"token": issued.Status.Token, "ca.crt": string(n.ca), "namespace": n.name}
	for file, content := range files {
		must(n.t, os.WriteFile(filepath.Join(mount, file), []byte(content), 0o600))
	}
	return root
}

func (n *namespace) start(p *pod, c container, root string) {
	var local []string
	for _, port := range c.Ports {
		local = append(local, fmt.Sprint("=:", port.Port), "="+p.addrs[port.Name])
	}
	p.cmd = exec.Command("/app")
	for _, arg := range c.Args {
		p.cmd.Args = append(p.cmd.Args, strings.NewReplacer(local...).Replace(arg))
	}
	p.cmd.Env = []string{"KUBERNETES_SERVICE_HOST=" + n.server.Hostname(), "KUBERNETES_SERVICE_PORT=" + n.server.Port()}
	p.cmd.Dir, p.cmd.Stderr, p.cmd.SysProcAttr = "/", n.t.Output(), &syscall.SysProcAttr{Chroot: root}
	if uid := os.Getuid(); uid != 0 {
		p.cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		p.cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: uid, Size: 1}}
	}
	must(n.t, p.cmd.Start())
	n.t.Cleanup(p.kill)
	p.await(n.t, c.Liveness, http.StatusOK)
	p.await(n.t, c.Readiness, http.StatusOK)
}

func TestAnAPIServerAcceptsTheStatefulSet(t *testing.T) { newNamespace(t).apply("peerlock.yaml") }

func TestTheDeploymentsPodsStartAndRoll(t *testing.T) {
	n := newNamespace(t)
	n.apply("../../contrib/kubernetes/rbac.yaml")
	n.apply("deployment.yaml")
	deployment := load(t, "deployment.yaml")["Deployment"]
	spec := deployment.Spec.Template.Spec
	root := n.image(spec.Account)

	var last int64
	up := func(p *pod) {
		n.start(p, spec.Containers[0], root)
		response, err := n.client.Post("http://"+p.addrs["http"]+"/invoices/42", "", nil)
		must(t, err)
		defer response.Body.Close()
		var token int64
		if _, err := fmt.Fscan(response.Body, &token); err != nil || token <= last {
			t.Fatalf("the token %d follows %d: %v", token, last, err)
		}
		last = token
	}
	old := newPods(t, deployment)
	for _, p := range old {
		up(p)
	}
	for i, p := range newPods(t, deployment) {
		up(p)
		must(t, old[i].cmd.Process.Signal(syscall.SIGTERM))
		must(t, old[i].cmd.Wait())
	}
	if status := n.followManual(); !strings.Contains(status, "MEMBER") {
		t.Errorf("the manual's command line has printed %q", status)
	}
}

// followManual runs the command line that docs/command.md gives for a Kubernetes registry.
func (n *namespace) followManual() (output string) {
	manual, err := os.ReadFile("../../docs/command.md")
	must(n.t, err)
	block := regexp.MustCompile("(?s)### In Kubernetes.*?```sh\n(.*?)```").FindSubmatch(manual)
	if block == nil {
		n.t.Fatal("the manual has no command line for Kubernetes")
	}
	command := testproc.BuildCommand(n.t, "../..")
	shell := exec.Command("sh", "-ec", string(block[1]))
	shell.Env = []string{
		"HOME=" + n.t.TempDir(), "KUBECONFIG=" + n.kubeconfig(), "PEERLOCK_CONNECT_TIMEOUT=1m",
		"PATH=" + filepath.Dir(command) + ":" + os.Getenv("PATH"),
	}
	p := testproc.Start(n.t, shell)
	if status := p.Wait(); status != 0 {
		n.t.Errorf("the manual's command line has exited with %d", status)
	}
	return p.Stdout.String()
}
