//go:build !unix

package nowait

// Package net's sockets on Windows are overlapped, and have no write that gives up at once.
const supported = false

func writeSome(uintptr, []byte) int { return 0 }
