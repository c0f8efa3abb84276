// Package hostile holds only tests. They feed nodes what no node would send, and
// take them past their limits, in memory and on loopback.
//
// Whoever has the secret is trusted, so a forgery that is a valid action, such as
// an eviction or a coherent newer view, is out of scope. Nonsense must be harmless.
//
// To search for longer than the fixed seeds do:
//
//	.ci/fuzz 45s Nonsense
//
// Each limit is tried in a child process with a hard cap on its memory, on Linux
// and without the race detector. The heavy ones need 3 GiB and 17,000 open files
// in each of two processes:
//
//	go test ./internal/test/hostile -run TestLimits -heavy -v
package hostile
