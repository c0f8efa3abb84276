package main

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/peerlock/peerlock/internal/host/mesh"
)

const versionHelp = `
Shows this program's version, and that of the protocol, which all nodes must share.

Example:
  peerlock version --json | jq .protocol
`

type versionReport struct {
	Version  string `json:"version"`
	Protocol int    `json:"protocol"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func defineVersion(f *flags) func() error {
	asJSON := f.Bool("json", false, "print JSON")
	return func() error {
		r := versionReport{"(devel)", mesh.Version, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
			r.Version = build.Main.Version
		}
		if *asJSON {
			return json.NewEncoder(os.Stdout).Encode(r)
		}
		_, err := fmt.Printf("peerlock %s (protocol %d, %s, %s)\n", r.Version, r.Protocol, r.Go, r.Platform)
		return err
	}
}
