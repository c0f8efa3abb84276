module github.com/peerlock/peerlock/contrib/tusd

go 1.25.0

require github.com/tus/tusd/v2 v2.9.1

require (
	github.com/hashicorp/go-msgpack/v2 v2.1.5 // indirect
	go.etcd.io/bbolt v1.5.0 // indirect
	golang.org/x/exp v0.0.0-20250106191152-7588d65b2ba8 // indirect
	golang.org/x/sync v0.22.0 // indirect
	golang.org/x/sys v0.45.0 // indirect
)

// The library is left out of the requirements on purpose: see ../README.md.
replace github.com/peerlock/peerlock => ../..
