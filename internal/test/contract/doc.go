// Package contract tests peerlock's public API, beyond the promises and cases in the
// root's lock_test.go and cases_test.go. It has only tests.
package contract
