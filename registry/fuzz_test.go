package registry

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzDirectoryFile(f *testing.F) {
	for _, data := range []string{
		header("v1", []byte("a\nb")) + "a\nb", header("v1", nil), header("v1", []byte("a")) + "b",
		header("", nil), "v1", "",
	} {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, recordFile("key")), data, 0o600); err != nil {
			t.Fatal(err)
		}
		value, version, err := Dir(dir).Get(t.Context(), "key")
		switch {
		case err != nil && !strings.Contains(err.Error(), "damaged"):
			t.Error(err)
		case err == nil && (version == "" || !bytes.Equal(data, append([]byte(header(version, value)), value...))):
			t.Errorf("read %q with the version %q", value, version)
		}
		// Whatever the file holds, it must not pass for a missing record.
		_, err = Dir(dir).Swap(t.Context(), "key", "", []byte("new"))
		if err == nil || !errors.Is(err, ErrConflict) && !strings.Contains(err.Error(), "damaged") {
			t.Errorf("creating the record: %v", err)
		}
	})
}
