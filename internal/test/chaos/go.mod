module github.com/peerlock/peerlock/internal/test/chaos

go 1.25.0

require (
	github.com/anishathalye/porcupine v1.3.1
	github.com/jackc/pgx/v5 v5.14.1
	github.com/peerlock/peerlock v0.0.0
	golang.org/x/sys v0.45.0
)

require (
	github.com/hashicorp/go-msgpack/v2 v2.1.5 // indirect
	github.com/jackc/pgpassfile v1.0.0 // indirect
	github.com/jackc/pgservicefile v0.0.0-20240606120523-5a60cdf6a761 // indirect
	github.com/jackc/puddle/v2 v2.2.4 // indirect
	go.etcd.io/bbolt v1.5.0 // indirect
	golang.org/x/sync v0.22.0 // indirect
	golang.org/x/text v0.41.0 // indirect
)

replace github.com/peerlock/peerlock => ../../..
