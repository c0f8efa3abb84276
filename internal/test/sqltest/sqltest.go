// Package sqltest tests the SQL registries and the SQL recipe on real servers. It is a
// module of its own, so that the drivers stay out of the library's. In its directory:
//
//	../../../.ci/servers postgres mariadb mysql -- go test ./...
package sqltest

import (
	"os"
	"testing"
)

// Server returns the connection string that .ci/servers put in a variable. Without one
// the test is skipped, or fails if TEST_SERVERS_REQUIRED is set.
func Server(t *testing.T, variable string) string {
	t.Helper()
	dsn := os.Getenv(variable)
	if dsn == "" {
		stop := t.Skipf
		if os.Getenv("TEST_SERVERS_REQUIRED") != "" {
			stop = t.Fatalf
		}
		stop("%s is not set: run this test under .ci/servers", variable)
	}
	return dsn
}
