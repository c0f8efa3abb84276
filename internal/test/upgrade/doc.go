// Package upgrade holds only tests, which replace each release with today's code: members on
// their stores, and replicas on their registry. They are skipped unless they are given the
// programs, which .ci/upgrade-test builds.
package upgrade
