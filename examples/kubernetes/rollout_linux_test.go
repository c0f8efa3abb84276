package kubernetes_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

// A control plane is the real controllers, with the test in place of the kubelets.
type controlPlane struct {
	*namespace
	env []string
}

func newControlPlane(t *testing.T) controlPlane {
	c := controlPlane{namespace: newNamespace(t)}
	config := c.kubeconfig()
	c.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "KUBECONFIG=" + config}
	c.background("kube-controller-manager", "--kubeconfig", config,
		"--controllers=statefulset,disruption,serviceaccount", "--leader-elect=false", "--secure-port=0")
	return c
}

// background starts a program, and returns a function that reports whether it has written text.
func (c controlPlane) background(name string, args ...string) (wrote func(text string) bool) {
	log, err := os.Create(filepath.Join(c.t.TempDir(), "log"))
	must(c.t, err)
	defer log.Close()
	p := &pod{cmd: exec.Command(name, args...)}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = c.env, log, log
	must(c.t, p.cmd.Start())
	read := func() string {
		text, _ := os.ReadFile(log.Name())
		return string(text)
	}
	c.t.Cleanup(func() {
		if p.kill(); c.t.Failed() {
			c.t.Log(read())
		}
	})
	return func(text string) bool { return strings.Contains(read(), text) }
}

func (c controlPlane) kubectl(args ...string) string {
	c.t.Helper()
	cmd := exec.Command("kubectl", args...)
	cmd.Env, cmd.Stderr = c.env, c.t.Output()
	out, err := cmd.Output()
	must(c.t, err)
	return string(out)
}

func (c controlPlane) setReady(name, status string) {
	c.kubectl("patch", "pod", name, "--subresource=status", "-p",
		`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "`+status+`"}]}}`)
}

// pods lists those that have that field.
func (c controlPlane) pods(field string) []string {
	return strings.Fields(c.kubectl("get", "pods", "-o", "jsonpath={.items[?(@."+field+")].metadata.name}"))
}

func TestARolloutNeverTakesASecondMemberDown(t *testing.T) {
	const running, pending = `status.phase=="Running"`, `status.phase=="Pending"`
	c := newControlPlane(t)
	c.apply("peerlock.yaml")
	testproc.Eventually(t, "three pods", func() bool { return len(c.pods(pending)) == 3 })
	// A rolling update would begin with peerlock-2, without a look at peerlock-0.
	c.setReady("peerlock-0", "False")
	c.setReady("peerlock-1", "True")
	c.setReady("peerlock-2", "True")
	c.kubectl("wait", "pdb/peerlock", "--for=jsonpath={.status.currentHealthy}=2")
	c.kubectl("rollout", "restart", "statefulset/peerlock")
	wrote := c.background("./roll.sh")

	testproc.Eventually(t, "the budget to refuse", func() bool { return wrote("disruption budget") })
	for range 3 {
		var fresh []string
		testproc.Eventually(t, "a new pod", func() bool {
			fresh = c.pods(pending)
			return len(fresh) > 0
		})
		if up := c.pods(running); len(up) != 2 {
			t.Fatalf("only %q are running", up)
		}
		c.setReady(fresh[0], "True")
	}
	testproc.Eventually(t, "the script's end", func() bool { return wrote("up to date and ready") })
}
