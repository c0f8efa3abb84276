// Package kubernetes_test checks that the manifests' pods can always start.
package kubernetes_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

type labels = map[string]string

// An object has the fields of all the kinds that matter here.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		ClusterIP                string `yaml:"clusterIP"`
		PublishNotReadyAddresses bool   `yaml:"publishNotReadyAddresses"`
		ServiceName              string `yaml:"serviceName"`
		PodManagementPolicy      string `yaml:"podManagementPolicy"`
		MaxUnavailable           int    `yaml:"maxUnavailable"`
		Replicas                 int
		Selector                 struct {
			MatchLabels labels `yaml:"matchLabels"`
			Labels      labels `yaml:",inline"`
		}
		Template struct {
			Metadata struct{ Labels labels }
			Spec     struct {
				InitContainers []container `yaml:"initContainers"`
				Account        string      `yaml:"serviceAccountName"`
				Containers     []container
			}
		}
		Claims []struct{ Metadata struct{ Name string } } `yaml:"volumeClaimTemplates"`
	}
}

type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		From        struct {
			Field struct {
				Path string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
			Secret struct{ Key string } `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name string
		Port int `yaml:"containerPort"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Readiness probe  `yaml:"readinessProbe"`
	Liveness  probe  `yaml:"livenessProbe"`
	Startup   *probe `yaml:"startupProbe"`
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, manifest string) map[string]object {
	file, err := os.Open(manifest)
	must(t, err)
	defer file.Close()
	kinds := make(map[string]object)
	for decoder := yaml.NewDecoder(file); ; {
		var o object
		if err = decoder.Decode(&o); errors.Is(err, io.EOF) {
			return kinds
		}
		must(t, err)
		kinds[o.Kind] = o
	}
}

func TestNothingWaitsForReadiness(t *testing.T) {
	kinds := load(t, "peerlock.yaml")
	service, set, budget := kinds["Service"], kinds["StatefulSet"].Spec, kinds["PodDisruptionBudget"].Spec
	pod, member := set.Template, set.Template.Spec.Containers[0]
	for property, holds := range map[string]bool{
		"the Service is headless":                service.Spec.ClusterIP == "None",
		"it names the pods":                      service.Metadata.Name == set.ServiceName,
		"it selects them":                        reflect.DeepEqual(service.Spec.Selector.Labels, pod.Metadata.Labels),
		"it names them before they are ready":    service.Spec.PublishNotReadyAddresses,
		"all pods start at once":                 set.PodManagementPolicy == "Parallel",
		"nothing runs or probes before a member": len(pod.Spec.InitContainers) == 0 && member.Startup == nil,
		"votes outlive a pod":                    member.Mounts[0].Name == set.Claims[0].Metadata.Name,
		"a drain leaves a majority":              2*budget.MaxUnavailable < set.Replicas,
		"the budget is for these pods":           reflect.DeepEqual(budget.Selector.MatchLabels, pod.Metadata.Labels),
	} {
		if !holds {
			t.Errorf("it is not true that %s", property)
		}
	}
}

// A pod runs the manifest's container as a process. Each DNS name and port that
// Kubernetes would give it becomes a port on loopback.
type pod struct {
	name   string
	volume string
	addrs  map[string]string // by the port's name
	cmd    *exec.Cmd
}

func newPods(t *testing.T, set object) []*pod {
	var pods []*pod
	for i := range set.Spec.Replicas {
		p := &pod{name: fmt.Sprint(set.Metadata.Name, "-", i), volume: t.TempDir(), addrs: make(map[string]string)}
		for _, port := range set.Spec.Template.Spec.Containers[0].Ports {
			p.addrs[port.Name] = testproc.Addrs(t, 1)[0]
		}
		pods = append(pods, p)
	}
	return pods
}

// spec returns the container's arguments and environment, as the kubelet would
// expand them.
func (p *pod) spec(t *testing.T, set object, pods []*pod) (args, env []string) {
	c := set.Spec.Template.Spec.Containers[0]
	fields := map[string]string{"metadata.name": p.name, "metadata.namespace": "locks"}
	secret := map[string]string{"secret": "the secret that the README makes"}
	var variables []string
	local := []string{c.Mounts[0].Path, p.volume}
	for _, port := range c.Ports {
		local = append(local, fmt.Sprint("=:", port.Port), "="+p.addrs[port.Name])
		for _, other := range pods {
			addr := fmt.Sprintf("%s.%s.locks.svc:%d", other.name, set.Spec.ServiceName, port.Port)
			local = append(local, addr, other.addrs[port.Name])
		}
	}
	expand := func(text string) string {
		text = strings.NewReplacer(local...).Replace(strings.NewReplacer(variables...).Replace(text))
		if strings.Count(text, ":") != strings.Count(text, "=127.0.0.1:") {
			t.Fatalf("%q has an address that no pod would have", text)
		}
		return text
	}
	for _, v := range c.Env {
		value := expand(v.Value) + fields[v.From.Field.Path] + secret[v.From.Secret.Key]
		variables, env = append(variables, "$("+v.Name+")", value), append(env, v.Name+"="+value)
	}
	for _, arg := range c.Args {
		args = append(args, expand(arg))
	}
	return args, env
}

func (p *pod) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

func (p *pod) await(t *testing.T, check probe, status int) {
	t.Helper()
	client := http.Client{Timeout: 10 * time.Second}
	testproc.Eventually(t, fmt.Sprintf("%s to answer %s with %d", p.name, check.Get.Path, status), func() bool {
		response, err := client.Get("http://" + p.addrs[check.Get.Port] + check.Get.Path)
		if err == nil {
			response.Body.Close()
		}
		return err == nil && response.StatusCode == status
	})
}

func TestTheManifestsMembersStartAndRestart(t *testing.T) {
	peerlock := testproc.BuildCommand(t, "../..")
	set := load(t, "peerlock.yaml")["StatefulSet"]
	c, pods := set.Spec.Template.Spec.Containers[0], newPods(t, set)
	// up starts pods one by one. Each must be alive, but not ready, until the last.
	up := func(some []*pod) {
		for i, p := range some {
			args, env := p.spec(t, set, pods)
			p.cmd = exec.Command(peerlock, args...)
			p.cmd.Env, p.cmd.Stderr = env, t.Output()
			must(t, p.cmd.Start())
			t.Cleanup(p.kill)
			if p.await(t, c.Liveness, http.StatusOK); i < len(some)-1 {
				p.await(t, c.Readiness, http.StatusServiceUnavailable)
			}
		}
		for _, p := range some {
			p.await(t, c.Readiness, http.StatusOK)
		}
		status := exec.Command(peerlock, "status", "--connect-timeout=1m") // as with kubectl exec
		status.Env, status.Stderr = some[0].cmd.Env, t.Output()
		must(t, status.Run())
	}

	up(pods) // the first start needs every member
	for _, p := range pods {
		p.kill()
	}
	up(pods[:len(pods)/2+1]) // and later ones a majority
}
