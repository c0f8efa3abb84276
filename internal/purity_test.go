package internal_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
)

const module = "github.com/peerlock/peerlock/"

// pureImports are the packages that pure code may use. A list of what is allowed
// also refuses whatever nobody thought to forbid.
var pureImports = []string{
	"bytes", "cmp", "crypto/sha256", "encoding/binary", "errors", "hash/fnv", "iter", "maps", "math", "math/bits",
	"slices", "sort", "strconv", "strings", "unicode", "unicode/utf8",
	module + "internal/base/codec",
}

// pureNames is what it may use of packages that are only partly pure.
var pureNames = map[string]*regexp.Regexp{
	"time":           regexp.MustCompile(`^(Duration|Nanosecond|Microsecond|Millisecond|Second|Minute|Hour)$`),
	module + "store": regexp.MustCompile(`^(Record|Err\w+)$`),
	"fmt":            regexp.MustCompile(`^(Errorf|Stringer|(Sprint|Append)(f|ln)?)$`),
}

// The simulator proves something about what ships only if these packages have no
// clock, network, disk, randomness or concurrency of their own.
func TestStateMachinesArePure(t *testing.T) {
	tree := os.DirFS("..")
	dirs := []string{"ring", "internal/node"}
	err := fs.WalkDir(tree, "algorithms", func(dir string, d fs.DirEntry, err error) error {
		// The tests' own harness is refused if pure code imports it.
		if err == nil && d.IsDir() && !strings.HasPrefix(dir, "algorithms/internal") && d.Name() != "testdata" {
			dirs = append(dirs, dir)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "impurities", impurities(t, tree, dirs...))
}

func TestImpurityIsNoticed(t *testing.T) {
	for source, want := range map[string]string{
		`import "net"`:                         "a/a.go imports net",
		`import "os"`:                          "a/a.go imports os",
		`import "sync/atomic"`:                 "a/a.go imports sync/atomic",
		`import "math/rand/v2"`:                "a/a.go imports math/rand/v2",
		`import . "time"`:                      "a/a.go imports time with a dot",
		`import "time"; var _ = time.Now`:      "a/a.go uses time.Now",
		`import c "time"; var _ c.Timer`:       "a/a.go uses time.Timer",
		`import "fmt"; var _ = fmt.Println`:    "a/a.go uses fmt.Println",
		`func f() { go f() }`:                  "a/a.go starts a goroutine",
		`import "` + module + `internal/help"`: "internal/help/b_windows.go imports sync",
	} {
		tree := fstest.MapFS{
			"a/a.go":                     {Data: []byte("package a; " + source)},
			"a/a_test.go":                {Data: []byte(`package a; import "testing"`)},
			"internal/help/b_windows.go": {Data: []byte(`package help; import "sync"`)},
		}
		expect(t, source, impurities(t, tree, "a"), want)
	}
}

// impurities checks some packages, and those of the module that they import, for
// every platform at once.
func impurities(t *testing.T, tree fs.FS, dirs ...string) (found []string) {
	for i := 0; i < len(dirs); i++ {
		for _, name := range sources(t, tree, dirs[i]) {
			faults, imported := inspect(parse(t, tree, name))
			for _, fault := range faults {
				found = append(found, name+" "+fault)
			}
			for _, dir := range imported {
				if !slices.Contains(dirs, dir) {
					dirs = append(dirs, dir)
				}
			}
		}
	}
	return found
}

// sources lists a package's files, without its tests.
func sources(t *testing.T, tree fs.FS, dir string) []string {
	names, err := fs.Glob(tree, path.Join(dir, "*.go"))
	if err != nil || len(names) == 0 {
		t.Fatalf("no Go files in %s (%v)", dir, err)
	}
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") })
}

func parse(t *testing.T, tree fs.FS, name string) *ast.File {
	source, err := fs.ReadFile(tree, name)
	if err != nil {
		t.Fatal(err)
	}
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// inspect returns a file's faults, and the module's directories that it imports.
func inspect(file *ast.File) (faults, dirs []string) {
	limited := make(map[string]string) // import paths, by their names in this file
	for _, spec := range file.Imports {
		pkg, _ := strconv.Unquote(spec.Path.Value)
		name := path.Base(pkg)
		if spec.Name != nil {
			name = spec.Name.Name
		}
		switch dir, ours := strings.CutPrefix(pkg+"/", module); {
		case name == ".":
			faults = append(faults, "imports "+pkg+" with a dot")
		case pureNames[pkg] != nil:
			limited[name] = pkg
		case slices.Contains(pureImports, pkg):
		case ours:
			dirs = append(dirs, path.Clean(dir))
		default:
			faults = append(faults, "imports "+pkg)
		}
	}
	for node := range ast.Preorder(file) {
		switch n := node.(type) {
		case *ast.GoStmt:
			faults = append(faults, "starts a goroutine")
		case *ast.SelectorExpr:
			if x, ok := n.X.(*ast.Ident); ok {
				if pkg := limited[x.Name]; pkg != "" && !pureNames[pkg].MatchString(n.Sel.Name) {
					faults = append(faults, "uses "+pkg+"."+n.Sel.Name)
				}
			}
		}
	}
	return faults, dirs
}

func expect(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}
