// Package testserver is the harness for tests on real servers. It finds those that
// .ci/servers has started, runs PostgreSQL servers that a test may break, and relays
// connections so that they can be cut.
package testserver

import (
	"os"
	"testing"
)

// Getenv returns what .ci/servers has put in a variable. Without that the test is skipped,
// or fails if TEST_SERVERS_REQUIRED is set.
func Getenv(t testing.TB, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		stop := t.Skipf
		if os.Getenv("TEST_SERVERS_REQUIRED") != "" {
			stop = t.Fatalf
		}
		stop("%s is not set: run this test under .ci/servers", variable)
	}
	return value
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
