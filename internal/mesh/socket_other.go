//go:build !linux

package mesh

import "net"

// direct leaves the writing to the connection's goroutine.
func direct(c net.Conn, err error) (net.Conn, error) { return c, err }
