// Package internal has no code. Its folders are the library's layers, and each imports only those
// that are listed before it:
//
//	base     values and containers, with no protocol
//	cluster  who is alive, which view is the newest, and ordered links
//	service  what runs under a session: locks, leaders, roles and jobs
//	node     one state machine of those two
//	host     the goroutines, sockets, disks and clocks that drive it
//	         (the API, at the top of the repository, comes here)
//	metrics  a node's figures, by the names that monitoring knows them by
//	web      the status page, and what the command prints
//	test     the simulator and the other harnesses
//
// The first four are pure: they have no goroutine, socket, file, clock or randomness. The tests
// here check both rules, and docs/architecture.md tells the rest.
package internal
