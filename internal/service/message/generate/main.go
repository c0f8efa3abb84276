//go:build codecgen.exec

// Command generate writes flat_generated.go with go-msgpack's generator. The tag
// codecgen.exec turns the generator on, and leaves out the file's last version.
package main

import (
	"bytes"
	"go/format"
	"log"
	"os"
	"reflect"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/peerlock/peerlock/internal/service/message"
)

func main() {
	out := bytes.NewBufferString("//go:build !codecgen.exec\n")
	codec.Gen(out, "", "message", "1", true, nil, reflect.TypeFor[message.Flat]())
	source, err := format.Source(out.Bytes())
	if err == nil {
		err = os.WriteFile("flat_generated.go", source, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}
