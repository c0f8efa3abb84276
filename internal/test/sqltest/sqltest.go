// Package sqltest tests the SQL registries, whole nodes on them, and the SQL recipe, all on
// real servers. It is a module of its own, so that the drivers stay out of the library's.
// In its directory:
//
//	../../../.ci/servers postgres mariadb mysql -- go test ./...
package sqltest
