// Package upgrade holds only a test, which starts today's command on the stores of the
// last release's. It is skipped unless it is given both, which .ci/upgrade-test builds.
package upgrade
