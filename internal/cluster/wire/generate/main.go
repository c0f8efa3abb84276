//go:build codecgen.exec

// Command generate writes message_generated.go with go-msgpack's generator. The tag
// codecgen.exec turns the generator on, and leaves out the file's last version.
package main

import (
	"bytes"
	"go/format"
	"log"
	"os"
	"reflect"
	"regexp"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/peerlock/peerlock/internal/cluster/wire"
)

func main() {
	out := bytes.NewBufferString("//go:build !codecgen.exec\n")
	codec.Gen(out, "", "wire", "1", true, nil, reflect.TypeFor[wire.Message]())
	// It declares an unused variable of some type from each package that it imports, and can't spell a generic one.
	source, err := format.Source(regexp.MustCompile(`_directory\.Message\[.*\]`).ReplaceAll(out.Bytes(), []byte("_directory.ID")))
	if err == nil {
		err = os.WriteFile("message_generated.go", source, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}
