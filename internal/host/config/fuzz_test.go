package config

import (
	"flag"
	"strings"
	"testing"

	"github.com/peerlock/peerlock/internal/base/view"
)

// Each line of an input is a variable, named as its flag is.
func FuzzEnvironment(f *testing.F) {
	for _, env := range []string{
		"", "ttl= 2.5 \nalgorithm=Token Ring\nelection=ring\nreplicas=5\nvirtual-nodes=64",
		"ttl=5000", "ttl=NaN", "ttl=25h",
		"replicas=-1", "insecure=yes", "insecure=1\npeers=a=example.com:1,\nlisten=:2", "listen=:2",
		"listen=:\x12", "id=\x1b[2J",
	} {
		f.Add(env)
	}
	f.Fuzz(func(t *testing.T, env string) {
		values := map[string]string{"id": "a", "peers": "a=127.0.0.1:1", "data-dir": "data"}
		for line := range strings.SplitSeq(strings.ReplaceAll(env, "\x00", ""), "\n") {
			name, value, _ := strings.Cut(line, "=")
			if opensFile := strings.HasSuffix(name, "-file") || strings.HasPrefix(name, "tls-"); !opensFile {
				values[name] = value
			}
		}
		new(Setup).Flags(true).VisitAll(func(one *flag.Flag) { t.Setenv(Variable(one.Name), values[one.Name]) })
		t.Setenv(Variable("secret"), values["secret"])
		t.Setenv(Variable("accept-secret"), values["accept-secret"])

		o := Options{TTL: DefaultTTL}
		FromEnv(&o)
		c, err := New(o)
		if err != nil {
			checkPrintable(t, strings.ReplaceAll(err.Error(), "\n", " "))
			return
		}
		if c.TTL < view.MinTTL || c.TTL > view.MaxTTL || CheckID(c.ID) != nil || c.Settings.Replicas < 0 ||
			c.Settings.VirtualNodes < 0 {
			t.Errorf("accepted %+v", c)
		}
		if c.Credentials == nil && !c.Insecure && !onLoopback(c.Listen) {
			t.Errorf("it would listen on %q in plain text", c.Listen)
		}
	})
}
