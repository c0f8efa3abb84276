package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyMeasuredSectionsAreReplaced(t *testing.T) {
	const rest = "<!-- /bench -->\nbetween\n<!-- bench:speed -->\nkept\n<!-- /bench -->\nafter\n"
	const want = "before\n<!-- bench:growth -->\n\n" +
		"|  | Locks a second | CPU for a lock, µs | Bytes for a held name |\n" +
		"| --- | ---: | ---: | ---: |\n" +
		"| 1,000 held names | 1 | 2 | 4 |\n" +
		"| 1,000 waiters | 5 | 6 | – |\n\n" + rest
	rs := results{
		{
			part: &part{name: "held", unit: "held names"}, system: systems[0], size: 1000,
			runs: []row{{{colPairs, 1}, {colCPU, 2}, {colMessages, 3}, {colPerName, 4}}},
		},
		{
			part: &part{name: "waiters", unit: "waiters"}, system: systems[0], size: 1000,
			runs: []row{{{colPairs, 5}, {colCPU, 6}, {colMessages, 7}}},
		},
	}
	path := writeDoc(t, "before\n<!-- bench:growth -->\nstale\n"+rest)
	for range 2 {
		if err := updateDoc(path, sections("", rs)); err != nil {
			t.Fatal(err)
		}
		if got := readDoc(t, path); got != want {
			t.Fatalf("got:\n%s\nwant:\n%s", got, want)
		}
	}
}

func TestABadDocIsRefusedBeforeTheRun(t *testing.T) {
	for _, text := range []string{"no marks", "<!-- bench:sped -->\n<!-- /bench -->", "<!-- bench:speed -->\nno end"} {
		path := writeDoc(t, text)
		var out strings.Builder
		err := run(t.Context(), testConfig(t, "-parts floor -doc "+path), &out)
		if err == nil || out.Len() > 0 || readDoc(t, path) != text {
			t.Errorf("%q: got %v, after printing %q", text, err, &out)
		}
	}
}

// manual returns a copy of the documents that the command fills in.
func manual(t *testing.T) (path string) {
	t.Helper()
	return writeDoc(t, readDoc(t, "../docs/performance.md")+readDoc(t, "../README.md"))
}

func writeDoc(t *testing.T, text string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "doc.md")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readDoc(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
