package kubernetes_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

// The compose file runs this directory's image. Here each container is a process, and
// each name and port is a port on loopback.
func TestTheComposeFilesMembersBecomeHealthy(t *testing.T) {
	text, err := os.ReadFile("../compose/compose.yaml")
	must(t, err)
	var file struct {
		Services map[string]struct {
			Command, Volumes []string
			Environment      map[string]string
			Healthcheck      struct{ Test []string }
		}
	}
	must(t, yaml.Unmarshal(text, &file))
	peerlock := testproc.BuildCommand(t, "../..")
	var names []string
	web := make(map[string]string)
	for name := range file.Services {
		addrs := testproc.Addrs(t, 2)
		names, web[name] = append(names, name+":7400", addrs[0]), addrs[1]
	}

	var checks []func() bool
	for name, s := range file.Services {
		_, mount, _ := strings.Cut(s.Volumes[0], ":")
		local := strings.NewReplacer(append(names, mount, t.TempDir(), "127.0.0.1:7401", web[name])...)
		command := func(args ...string) *exec.Cmd {
			cmd := exec.Command(peerlock, args...)
			for variable, value := range s.Environment {
				reference := regexp.MustCompile(`^\$\{PEERLOCK_SECRET.*`)
				value = reference.ReplaceAllString(value, "the secret that is in .env")
				cmd.Env = append(cmd.Env, variable+"="+local.Replace(value))
			}
			return cmd
		}
		healthy := func() bool { return command(s.Healthcheck.Test[2:]...).Run() == nil }
		if healthy() {
			t.Fatalf("%s is healthy before it has started", name)
		}
		p := &pod{cmd: command(s.Command...)}
		p.cmd.Stderr = t.Output()
		must(t, p.cmd.Start())
		t.Cleanup(p.kill)
		checks = append(checks, healthy)
	}
	for _, healthy := range checks {
		testproc.Eventually(t, "a member to be healthy", healthy)
	}
}
