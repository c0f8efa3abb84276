// Package registrytest checks an implementation of [registry.Registry] against its contract.
package registrytest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/peerlock/peerlock/registry"
)

// An Opener does what a starting process does to get its registry. Every call refers to
// the same storage.
type Opener func() registry.Registry

// Keys returns the keys that Check uses, for storage that grants rights by name.
func Keys() []string { return []string{plainKey, otherKey, longKey, counterKey} }

const (
	plainKey   = "check-1"
	otherKey   = "check-10"
	counterKey = "0"
	writers    = 8
)

var longKey = strings.Repeat("k", 63)

// Check returns an error that names the first duty of [registry.Registry] that a
// registry fails. The storage must be empty at first, and is left with records in it.
// The function empty must put it back as it was, as an operator might by mistake.
//
// Check can't cut the power or the network. That writes are durable, and that reads are
// not stale after a failover, needs tests of your own.
func Check(ctx context.Context, open Opener, empty func() error) error {
	c := &checker{ctx: ctx, open: open, empty: empty, a: open(), b: open(), issued: map[issue]bool{}}
	for _, d := range []struct {
		duty  string
		check func() error
	}{
		{"a new registry is empty", c.checkEmpty},
		{"values are kept exactly", c.checkValues},
		{"only the current version is swapped", c.checkConflicts},
		{"keys are independent", c.checkKeys},
		{"no memory is shared with the caller", c.checkAliasing},
		{"an ended context is an error", c.checkContext},
		{"concurrent calls are linearizable", c.checkConcurrency},
		{"emptying does not bring versions back", c.checkEmptying},
	} {
		if err := d.check(); err != nil {
			return fmt.Errorf("registrytest: %s: %w", d.duty, err)
		}
	}
	return nil
}

// A checker writes as one process and reads as another.
type checker struct {
	ctx    context.Context
	open   Opener
	empty  func() error
	a, b   registry.Registry
	issued map[issue]bool
}

type issue struct{ key, version string }

// expect checks that both processes see this record.
func (c *checker) expect(key, version string, value []byte) error {
	for _, r := range []registry.Registry{c.b, c.a} {
		got, current, err := r.Get(c.ctx, key)
		if err != nil {
			return err
		}
		if current != version || !bytes.Equal(got, value) {
			return fmt.Errorf("key %q has version %q and %d bytes %.20q, want %q and %d bytes %.20q",
				key, current, len(got), got, version, len(value), value)
		}
		clear(got) // as its owner may
	}
	return nil
}

// put replaces a record, checks the result, and returns the new version.
func (c *checker) put(key string, value []byte) (string, error) {
	c.a, c.b = c.b, c.a
	_, version, err := c.b.Get(c.ctx, key)
	if err != nil {
		return "", err
	}
	next, err := c.a.Swap(c.ctx, key, version, bytes.Clone(value))
	if err != nil {
		return "", err
	}
	if next == "" || c.issued[issue{key, next}] {
		return "", fmt.Errorf("the version %q of key %q is not new", next, key)
	}
	c.issued[issue{key, next}] = true
	return next, c.expect(key, next, value)
}

func (c *checker) refuses(key string, versions ...string) error {
	for _, version := range versions {
		if _, err := c.b.Swap(c.ctx, key, version, []byte("refused")); !errors.Is(err, registry.ErrConflict) {
			wrong := fmt.Errorf("a swap of key %q from version %q should have got registry.ErrConflict", key, version)
			return errors.Join(wrong, err)
		}
	}
	return nil
}

func (c *checker) checkEmpty() error {
	for _, key := range Keys() {
		if err := c.expect(key, "", nil); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkValues() error {
	large := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	for _, value := range [][]byte{nil, []byte("same"), []byte("same"), {}, []byte("\x00\xff'\\\n "), large, {0}} {
		if _, err := c.put(plainKey, value); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkConflicts() error {
	old, err := c.put(plainKey, []byte("old"))
	if err != nil {
		return err
	}
	current, err := c.put(plainKey, []byte("new"))
	if err != nil {
		return err
	}
	return errors.Join(
		c.refuses(plainKey, "", old), c.expect(plainKey, current, []byte("new")),
		c.refuses(otherKey, current), c.expect(otherKey, "", nil),
	)
}

func (c *checker) checkKeys() (err error) {
	versions := map[string]string{}
	for _, key := range []string{plainKey, otherKey, longKey} {
		if versions[key], err = c.put(key, []byte(key)); err != nil {
			return err
		}
	}
	for key, version := range versions {
		err = errors.Join(err, c.expect(key, version, []byte(key)))
	}
	return err
}

func (c *checker) checkAliasing() error {
	version, err := c.put(plainKey, nil)
	if err != nil {
		return err
	}
	value := []byte("mine")
	if version, err = c.a.Swap(c.ctx, plainKey, version, value); err != nil {
		return err
	}
	clear(value)
	return c.expect(plainKey, version, []byte("mine"))
}

func (c *checker) checkContext() error {
	version, err := c.put(plainKey, nil)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(c.ctx)
	cancel()
	_, _, getErr := c.a.Get(ctx, plainKey)
	_, swapErr := c.a.Swap(ctx, plainKey, version, nil)
	for _, err := range []error{getErr, swapErr} {
		if !errors.Is(err, context.Canceled) {
			return errors.Join(errors.New("a call should have got context.Canceled"), err)
		}
	}
	return nil
}

// checkConcurrency has processes race to create a counter, and then to raise it. Each
// number must have one winner, and no read may be older than a finished write.
func (c *checker) checkConcurrency() error {
	const rounds = 40
	var wins [rounds]atomic.Int32
	var finished atomic.Int64 // a number whose write has returned
	group, ctx := errgroup.WithContext(c.ctx)
	for i := range writers {
		r := c.a // Half of the writers share one value.
		if i%2 == 0 {
			r = c.open()
		}
		group.Go(func() error {
			for least := int64(0); ; {
				least = max(least, finished.Load())
				value, version, err := r.Get(ctx, counterKey)
				if err != nil {
					return err
				}
				n, _ := strconv.ParseInt(string(value), 10, 64) // An absent counter is 0.
				if n < least {
					return fmt.Errorf("read %d after a write or a conflict showed at least %d", n, least)
				} else if n >= rounds {
					return nil
				}
				least = n + 1
				switch _, err := r.Swap(ctx, counterKey, version, strconv.AppendInt(nil, least, 10)); {
				case errors.Is(err, registry.ErrConflict):
				case err != nil:
					return err
				case wins[n].Add(1) > 1:
					return fmt.Errorf("two swaps from version %q succeeded", version)
				default:
					finished.Store(least)
				}
			}
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for n := range wins {
		if wins[n].Load() == 0 {
			return fmt.Errorf("%d was written by a swap that got registry.ErrConflict", n+1)
		}
	}
	return nil
}

func (c *checker) checkEmptying() error {
	old, err := c.put(plainKey, nil)
	if err != nil {
		return err
	}
	if err := c.empty(); err != nil {
		return err
	}
	if err := errors.Join(c.refuses(plainKey, old), c.checkEmpty()); err != nil {
		return err
	}
	c.b = c.open() // A new process must not start the versions again either.
	return errors.Join(c.checkValues(), c.refuses(plainKey, old))
}
