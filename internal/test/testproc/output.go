package testproc

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/test/testnet"
)

// Eventually polls cond until it holds, and fails the test after [Patience].
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	for end := time.Now().Add(Patience); !cond(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// An Output is a stream that a test reads in order while it is being written.
// The zero value is ready for use.
type Output struct {
	testnet.Log
	read  int             // the bytes that Await and Skip have consumed
	ended <-chan struct{} // closed when no more can come, if that is known
}

// Await waits for the next occurrence of text and consumes the stream up to its end.
// It returns what it consumed before text, so awaiting "\n" gives the rest of a line.
func (o *Output) Await(t testing.TB, text string) (before string) {
	t.Helper()
	Eventually(t, "the output "+strconv.Quote(text), func() (found bool) {
		t.Helper()
		var ended bool
		select {
		case <-o.ended:
			ended = true
		default:
		}
		before, _, found = strings.Cut(o.String()[o.read:], text)
		if ended && !found {
			t.Fatalf("the process ended without writing %q", text)
		}
		return found
	})
	o.read += len(before) + len(text)
	return before
}

// Skip consumes all that has been written so far.
func (o *Output) Skip() { o.read = len(o.String()) }
