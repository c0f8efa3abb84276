package internal_test

import (
	"go/ast"
	"go/types"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

// layers are in order, from the bottom. The API stands for every package that is built on the root one.
var layers = []string{"base", "cluster", "service", "node", "host", api, "metrics", "web", "test"}

const api = "."

// interfaces are the public packages that any layer may import. Users implement them, or read them.
var interfaces = []string{"algorithms", "registry", "ring", "store", "transport"}

// layerOf returns the layer of a package, or "" if it is one of the interfaces or a program.
func layerOf(dir string) string {
	if rest, ok := strings.CutPrefix(dir, "internal/"); ok {
		dir, _, _ = strings.Cut(rest, "/")
	} else if dir != api {
		return ""
	}
	return dir
}

// mayImport is the one rule: imports run downwards, and enter the service only by its door.
func mayImport(importer, imported string) bool {
	from, to := layerOf(importer), layerOf(imported)
	top, _, _ := strings.Cut(importer, "/")
	switch {
	case from == "test" || importer == "algorithms/internal/script": // a harness may look at any part
		return true
	case strings.HasPrefix(imported, "internal/service/"):
		return from == "service"
	case slices.Contains(interfaces, top):
		return to == "" || to == "base" || to == "host" // for plumbing, such as TLS and syncing a directory
	default:
		return from == "" || slices.Index(layers, to) <= slices.Index(layers, from)
	}
}

func TestImportsRunOneWay(t *testing.T) {
	tree := os.DirFS("..")
	err := fs.WalkDir(tree, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		dir := path.Dir(name)
		if layer := layerOf(dir); layer != "" && !slices.Contains(layers, layer) {
			t.Errorf("%s is in no layer", name)
		}
		_, imports := inspect(parse(t, tree, name))
		for _, imported := range imports {
			if !mayImport(dir, imported) {
				t.Errorf("%s imports %s", name, imported)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheRuleRefusesImportsThatRunUpwards(t *testing.T) {
	for _, pair := range [][2]string{
		{"internal/base/view", "internal/cluster/lease"},
		{"internal/cluster/wire", "internal/service"},
		{"internal/service/locks", "internal/node"},
		{"internal/host/driver", "internal/service/locks"},
		{"internal/host/driver", "."},
		{"cmd/peerlock", "internal/service/once"},
		{".", "internal/web"},
		{"store", "internal/cluster"},
	} {
		if mayImport(pair[0], pair[1]) {
			t.Errorf("%s may import %s", pair[0], pair[1])
		}
	}
}

// A type with more methods has the rules of several parts.
func TestNoTypeHasOverSixtyMethods(t *testing.T) {
	tree, methods := os.DirFS(".."), make(map[string]int)
	err := fs.WalkDir(tree, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") {
			return err
		}
		for _, decl := range parse(t, tree, name).Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Recv != nil {
				methods[path.Dir(name)+"."+strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*")]++
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for receiver, count := range methods {
		if count > 60 {
			t.Errorf("%s has %d methods", receiver, count)
		}
	}
}
