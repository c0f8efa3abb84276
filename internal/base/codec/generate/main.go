// Command generate writes coder_generated.go for the package in the current directory:
//
//	//go:generate go run ../../base/codec/generate Envelope Data
//
// Each struct named gets the methods of [codec.Generated]. Those code all that the struct holds, from
// any package. They follow a pointer only if it leads to a struct of one of those names, and leave
// the others to reflection, so that what is seldom sent can change without the coder.
//
// The output stops compiling when one of its structs changes. Then run: go generate ./internal/...
package main

import (
	"fmt"
	"go/ast"
	"go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"log"
	"os"
)

const output = "coder_generated.go"

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal("generate: ", err)
	}
}

func run(names []string) error {
	pkg, err := load()
	if err != nil {
		return err
	}
	source, err := generate(pkg, names)
	if err != nil {
		return err
	}
	return os.WriteFile(output, source, 0o644)
}

// load reads the package's declarations. It leaves out the last output and all function
// bodies, since those are what fails to compile when there is something to generate.
func load() (*types.Package, error) {
	dir, err := build.ImportDir(".", 0)
	if err != nil {
		return nil, err
	}
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range dir.GoFiles {
		if name == output {
			continue
		}
		file, err := parser.ParseFile(positions, name, nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	build.Default.CgoEnabled = false
	config := types.Config{Importer: importer.ForCompiler(positions, "source", nil), IgnoreFuncBodies: true}
	pkg, err := config.Check(dir.Name, positions, files, nil)
	if err != nil {
		return nil, fmt.Errorf("package %s: %w", dir.Name, err)
	}
	return pkg, nil
}
