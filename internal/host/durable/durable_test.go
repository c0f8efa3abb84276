package durable

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestMkdirAllMakesEachDirectoryPrivateAndMayBeRepeated(t *testing.T) {
	outer := filepath.Join(t.TempDir(), "outer")
	inner := filepath.Join(outer, "inner")
	for range 2 {
		if err := MkdirAll(inner); err != nil {
			t.Fatal(err)
		}
	}
	for _, dir := range []string{outer, inner} {
		info, err := os.Stat(dir)
		if err != nil {
			t.Fatal(err)
		}
		if mode := info.Mode(); !mode.IsDir() || runtime.GOOS != "windows" && mode.Perm() != 0o700 {
			t.Errorf("%s has the mode %v", dir, mode)
		}
	}
}

func TestMkdirAllFailsBeneathAFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := MkdirAll(filepath.Join(file, "dir")); err == nil {
		t.Error("it made a directory inside a file")
	}
}
