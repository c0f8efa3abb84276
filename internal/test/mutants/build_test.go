package mutants

import (
	"cmp"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// A mutantBuild compiles many mutants into one test binary, since building is most of a
// mutant's cost. Each function that one changes starts with its changed body, behind a
// switch in the environment. This goes through go's -overlay, so the code that ships has none.
type mutantBuild struct {
	dir   string
	files map[string]*mutantFile

	mu       sync.Mutex
	binaries map[string]string // by package
	broken   error             // why they don't build
}

type mutantFile struct {
	source   string
	syntax   *ast.File
	variants map[*ast.FuncDecl]string
}

const (
	root          = "../../.."
	module        = "github.com/peerlock/peerlock/"
	switchPackage = "internal/test/mutants/mutant"
	switchSource  = "package mutant\nimport \"os\"\nvar On = os.Getenv(\"PEERLOCK_MUTANT\")\n"
)

// offset relies on each file having a FileSet to itself.
func offset(p token.Pos) int { return int(p) - 1 }

func (b *mutantBuild) open(name string) (*mutantFile, error) {
	if b.files[name] == nil {
		source, err := os.ReadFile(filepath.Join(root, name))
		if err != nil {
			return nil, err
		}
		syntax, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		b.files[name] = &mutantFile{string(source), syntax, make(map[*ast.FuncDecl]string)}
	}
	return b.files[name], nil
}

func (f *mutantFile) text(n ast.Node) string { return f.source[offset(n.Pos()):offset(n.End())] }

// add includes a mutant in the build, or says why its edits no longer apply.
func (b *mutantBuild) add(m mutant) error {
	type function struct {
		*mutantFile
		*ast.FuncDecl
	}
	bodies := make(map[function]string)
	for _, e := range m.edits {
		f, err := b.open(e.file)
		if err != nil {
			return err
		}
		old := e.pattern()
		found := old.FindAllStringIndex(f.source, -1)
		if len(found) != 1 {
			return fmt.Errorf("%s has %q %d times, want once", e.file, e.old, len(found))
		}
		start := found[0][0]
		at := slices.IndexFunc(f.syntax.Decls, func(d ast.Decl) bool { return offset(d.End()) > start })
		decl, ok := f.syntax.Decls[at].(*ast.FuncDecl)
		if !ok {
			return fmt.Errorf("%s has %q outside any function; edit where it is used", e.file, e.old)
		}
		fn := function{f, decl}
		head := f.source[offset(decl.Pos()):offset(decl.Body.Pos())]
		text := head + cmp.Or(bodies[fn], f.text(decl.Body))
		bodies[fn], ok = strings.CutPrefix(old.ReplaceAllLiteralString(text, e.new), head)
		if !ok || !old.MatchString(text) {
			return fmt.Errorf("the edit of %q reaches outside the body of %s", e.old, decl.Name)
		}
	}
	for fn, body := range bodies {
		call := fmt.Sprintf("func() %s(); return", body)
		if results := fn.Type.Results; results != nil {
			call = fmt.Sprintf("return func() %s %s()", fn.text(results), body)
		}
		fn.variants[fn.FuncDecl] += fmt.Sprintf("if mutant.On == %q { %s }\n", m.rule, call)
	}
	return nil
}

// overlay writes the changed files, and returns the path of their list.
func (b *mutantBuild) overlay() (string, error) {
	sources := map[string]string{switchPackage + "/mutant.go": switchSource}
	for name, f := range b.files {
		source := f.source
		for _, d := range slices.Backward(f.syntax.Decls) {
			if decl, ok := d.(*ast.FuncDecl); ok && f.variants[decl] != "" {
				at := offset(decl.Body.Lbrace) + 1
				source = source[:at] + f.variants[decl] + source[at:]
			}
		}
		if at := offset(f.syntax.Name.End()); len(f.variants) > 0 {
			sources[name] = fmt.Sprintf("%s; import %q%s", source[:at], module+switchPackage, source[at:])
		}
	}
	replace := make(map[string]string)
	for name, source := range sources {
		replace[name] = filepath.Join(b.dir, strings.ReplaceAll(name, "/", "_"))
		if err := os.WriteFile(replace[name], []byte(source), 0o600); err != nil {
			return "", err
		}
	}
	list, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	name := filepath.Join(b.dir, "overlay.json")
	return name, os.WriteFile(name, list, 0o600)
}

func (b *mutantBuild) binary(pkg string) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.binaries[pkg] == "" && b.broken == nil {
		b.binaries[pkg], b.broken = b.compile(pkg)
	}
	return b.binaries[pkg], b.broken
}

func (b *mutantBuild) compile(pkg string) (binary string, err error) {
	overlay, err := b.overlay()
	if err != nil {
		return "", err
	}
	binary = filepath.Join(b.dir, strings.ReplaceAll(pkg, "/", "_")+".exe")
	cmd := exec.Command("go", "test", "-c", "-vet=off", "-ldflags=-w", "-overlay", overlay, "-o", binary, "./"+pkg)
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("the mutants do not build: %w\n%s", err, out)
	}
	return binary, nil
}
