// Package upgrade holds only tests, which replace each release with today's code: members on
// their stores, replicas on their registry, and the library under the release's examples. Apart
// from those of the fixtures, they are skipped unless they are given the programs, which
// .ci/upgrade-test builds.
package upgrade
