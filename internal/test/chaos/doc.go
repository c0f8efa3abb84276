// Package chaos tests peerlock as it is deployed: five members and two clients, as
// processes with TCP, TLS and bbolt. They lead, own shards, and take locks, shared locks,
// several names at once and a semaphore's permits. Meanwhile they are killed, frozen and
// starved of the processor, members are removed and added, and disks are wiped and restored
// from backups. Given root, ip, nft and tc, each runs in a network namespace of its own, and
// they are also partitioned, lose packets and have slow or distant links. Otherwise they run
// on loopback. It needs Linux.
//
// Every call is recorded on the machine's monotonic clock. A run passes if no
// conflicting holds, terms or owners overlap, if porcupine finds each name's history to be
// that of a fenced lock or a semaphore, and if after the last fault every process
// that can lock takes every name, one of them leads, and every shard has an owner.
//
//	go test -v .
//	go test -race -v -run Chaos . -backend lin
//	go test -v -timeout 20m -run Chaos . -backend lin -duration 10m -seed 7
//
// In registry mode the five are replicas with random names and no disks, on
// PostgreSQL. They are also scaled in and rolled. The database is slow, silent or down
// for all or for some. It fails over to a synchronous or a lagging standby, is emptied, is
// restored in place, and is copied for some replicas or for a move of all:
//
//	../../../.ci/servers postgres -- go test -v -timeout 20m -run Registry . -duration 10m
//
// Runs share nothing, so all six can go side by side. The flag -ttl sets the pace of
// calls and faults too, so a longer one takes less of the processor:
//
//	../../../.ci/servers postgres -- go test -v -timeout 20m -parallel 6 . -duration 10m -ttl 1s
//
// The seed fixes the election, the faults and each worker's choices, but not
// their timing, nor who is holding when a fault aims at a holder. So a failed run
// keeps its history and logs, and says where. The longest stall that a run reports
// is the longest time between two grants of one name, which includes long holds
// and times with no majority.
//
// The namespaces have no names and no link to the host. They and the processes
// end with the test's own process, however that ends.
package chaos
