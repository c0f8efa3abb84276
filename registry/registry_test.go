package registry_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/peerlock/peerlock/registry"
	"github.com/peerlock/peerlock/registry/registrytest"
)

func TestConformanceInFakeTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Memory is emptied by replacing it.
		m := &struct{ registry.Registry }{registry.Memory()}
		empty := func() error { m.Registry = registry.Memory(); return nil }
		if err := registrytest.Check(t.Context(), func() registry.Registry { return m }, empty); err != nil {
			t.Error(err)
		}

		dir := filepath.Join(t.TempDir(), "not", "yet")
		open := func() registry.Registry { return registry.Dir(dir) }
		if err := registrytest.Check(t.Context(), open, func() error { return os.RemoveAll(dir) }); err != nil {
			t.Error(err)
		}
	})
}

// refuses checks that both calls fail with these words.
func refuses(t *testing.T, r registry.Registry, key, want string) {
	t.Helper()
	_, _, getErr := r.Get(t.Context(), key)
	_, swapErr := r.Swap(t.Context(), key, "", nil)
	for _, err := range []error{getErr, swapErr} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no password", err, want)
		}
	}
}

func TestBadArguments(t *testing.T) {
	refuses(t, registry.Dir(""), "k", "empty path")
	all := []registry.Registry{registry.Memory(), registry.Dir(t.TempDir())}
	for _, open := range []func(*sql.DB, string) registry.Registry{registry.Postgres, registry.MySQL} {
		refuses(t, open(nil, "billing"), "k", "nil: pass the result of sql.Open")
		for _, cluster := range []string{
			"", "billing ", "billing\n", "a\x00", "é", strings.Repeat("a", 129), "postgres://app:hunter2@db/app",
		} {
			refuses(t, open(new(sql.DB), cluster), "k", "bad cluster name: use")
		}
		all = append(all, open(new(sql.DB), "billing"))
	}
	for _, r := range all {
		for _, key := range []string{"", "A", "../a", "a.b", "-a", "a\n", strings.Repeat("a", 64)} {
			refuses(t, r, key, "bad key")
		}
	}
}
