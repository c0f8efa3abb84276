//go:build unix

package registry_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/peerlock/peerlock/registry"
)

func TestDirIsNotBlockedByAFrozenWriter(t *testing.T) {
	dir := t.TempDir()
	w, won := startWriter(t, dir), map[int]bool{}
	win := func(n int) int {
		if won[n] {
			t.Fatalf("%d has two winners", n)
		}
		won[n] = true
		return n
	}
	for range 50 {
		_ = w.Process.Signal(syscall.SIGSTOP)
		mine := win(increment(t, registry.Dir(dir)))
		_ = w.Process.Signal(syscall.SIGCONT)
		for win(w.next(t)) < mine {
		}
	}
}

func TestDirIsPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	increment(t, registry.Dir(dir))
	for _, path := range []string{dir, filepath.Join(dir, "record-n")} {
		if info, err := os.Stat(path); err != nil {
			t.Error(err)
		} else if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestDirRefusesWhatAnotherUserCouldPlant(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	const tmp = os.ModeSticky | 0o777
	for name, c := range map[string]struct {
		open    string // the directory that gets the mode
		mode    os.FileMode
		theirs  []string
		refused bool
	}{
		"the directory":               {"a", tmp, []string{"a/b"}, true},
		"its parent":                  {".", tmp, []string{"a"}, true},
		"a link to it":                {".", tmp, []string{"link"}, true},
		"a record":                    {"a/b", 0o777, []string{"a/b/record-n"}, true},
		"an emptyDir":                 {"a/b", 0o777, nil, false},
		"an fsGroup":                  {"a/b", os.ModeSetgid | 0o770, []string{"a/b/record-n"}, false},
		"a bind mount":                {"a", 0o755, []string{"a/b"}, false},
		"a file system with one user": {"a", 0o777, []string{"a", "a/b", "a/b/record-n"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			increment(t, registry.Dir("a/b"))
			err := errors.Join(os.Symlink("a", "link"), os.Chmod(c.open, c.mode))
			for _, path := range c.theirs {
				err = errors.Join(err, os.Lchown(path, 4242, -1))
			}
			if err != nil {
				t.Fatal(err)
			}
			path := "a/b"
			if name == "a link to it" {
				path = "link/b"
			}
			if r := registry.Dir(path); c.refused {
				refuses(t, r, "n", c.theirs[0]+`" belongs to user 4242`)
			} else if got := increment(t, r); got != 2 {
				t.Errorf("got %d, want 2", got)
			}
		})
	}
}
