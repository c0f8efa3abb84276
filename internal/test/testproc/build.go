package testproc

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// BuildCommand builds the peerlock command from the repository at root, and returns its path.
func BuildCommand(t testing.TB, root string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "peerlock")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	build := exec.Command("go", "build", "-o", path, "./cmd/peerlock")
	// Without cgo, as in a release, and so from the packages that other builds have left in the cache.
	build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the command: %v\n%s", err, out)
	}
	return path
}
