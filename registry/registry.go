// Package registry keeps the few records by which stateless replicas find each other,
// in a store that the service already has. Locks never touch it.
//
// The constructors do no I/O and return no error. A bad argument is reported by every
// call of the result. The records hold the cluster's generated secret, so whoever can
// read them can join the cluster.
package registry

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"regexp"
	"time"
)

// A Registry is a few small records with linearizable compare-and-swap. It is safe for
// concurrent use, and its calls return soon after their context ends.
//
// A key is 1 to 63 lower-case letters, digits and inner hyphens. A value has up to
// 1 MiB and may be empty. A registry shares no memory with its caller.
//
// A version is opaque. Swap never returns the same one twice for a key, even for equal
// values, or after the registry was emptied or restored from a backup. So a counter
// that is kept with the records won't do.
type Registry interface {
	// Get returns the version "" for a key that is absent.
	Get(ctx context.Context, key string) (value []byte, version string, err error)
	// Swap writes only if the key still has that version, and otherwise returns ErrConflict.
	// After any other error the write may or may not have happened. Only success says that it
	// will last: Get may show a write that a failover then loses.
	Swap(ctx context.Context, key, version string, value []byte) (next string, err error)
}

// ErrConflict means that Swap wrote nothing, because the key has another version.
var ErrConflict = errors.New("registry: the record has changed")

// newVersion returns 128 random bits, which no restored backup can make repeat.
func newVersion() string { return rand.Text() }

var validKey = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

// checkCall returns the reason, if any, for which a call must not start.
func checkCall(ctx context.Context, key string) error {
	if !validKey.MatchString(key) {
		return fmt.Errorf("bad key %.80q: use 1 to 63 lower-case letters, digits and inner hyphens", key)
	}
	return ctx.Err()
}

// retry repeats an attempt that lost a race and had no effect, up to a hundred times. If the
// context ends meanwhile, the error also says how the last race was lost.
func retry(ctx context.Context, lostRace func(error) bool, attempt func() error) error {
	err := attempt()
	for n := 1; n < 100 && err != nil && lostRace(err); n++ {
		lost := err
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-time.After(mathrand.N(time.Duration(n) * time.Millisecond)):
			err = attempt()
		}
		if err != nil && ctx.Err() != nil {
			return fmt.Errorf("%w: %w", ctx.Err(), lost)
		}
	}
	return err
}

// invalid is what a constructor makes of a bad argument.
type invalid struct{ err error }

func (i invalid) Get(context.Context, string) ([]byte, string, error) { return nil, "", i.err }

func (i invalid) Swap(context.Context, string, string, []byte) (string, error) { return "", i.err }
