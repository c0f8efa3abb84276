package peerlockkube_test

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	peerlockkube "github.com/peerlock/peerlock/contrib/kubernetes"
)

// The pod is a child process, whose root directory has what a kubelet would mount.
func TestInAPod(t *testing.T) {
	if root := os.Getenv("TEST_POD_ROOT"); root != "" {
		must(t, syscall.Chroot(root))
		swap(t, peerlockkube.Registry("billing"), "slot-0", "")
		return
	}
	n, root := newNamespace(t), t.TempDir()
	config := n.account()
	ca, err := os.ReadFile(config.CAFile)
	must(t, err)
	mount := filepath.Join(root, "var/run/secrets/kubernetes.io/serviceaccount")
	must(t, os.MkdirAll(mount, 0o700))
	files := map[string]string{"token": config.BearerToken, "ca.crt": string(ca), "namespace": n.name}
	for file, content := range files {
		must(t, os.WriteFile(filepath.Join(mount, file), []byte(content), 0o600))
	}
	server, err := url.Parse(config.Host)
	must(t, err)

	pod := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestInAPod$")
	pod.Env = []string{
		"TEST_POD_ROOT=" + root,
		"KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port(),
	}
	if uid := os.Getuid(); uid != 0 {
		asRoot := []syscall.SysProcIDMap{{HostID: uid, Size: 1}}
		pod.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: asRoot}
	}
	if out, err := pod.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if _, version, err := n.registry(n.admin).Get(t.Context(), "slot-0"); err != nil || version == "" {
		t.Errorf("the pod's namespace has version %q, %v", version, err)
	}
}
