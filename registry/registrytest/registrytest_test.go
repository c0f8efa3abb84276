package registrytest_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/peerlock/peerlock/registry"
	"github.com/peerlock/peerlock/registry/registrytest"
)

// A faulty registry is correct but for the fault that it names.
type faulty struct {
	fault             string
	mu                sync.Mutex
	records, previous map[string]record
	writes            int
}

type record struct {
	version string
	value   []byte
}

func (f *faulty) empty() error {
	f.records, f.previous, f.writes = map[string]record{}, map[string]record{}, 0
	return nil
}

// enter takes the lock, after a delay that makes concurrent callers overlap.
func (f *faulty) enter(ctx context.Context, key string) (string, error) {
	time.Sleep(time.Millisecond)
	f.mu.Lock()
	if f.fault == "short keys" {
		key = key[:min(len(key), 7)]
	}
	if f.fault == "deaf" {
		return key, nil
	}
	return key, ctx.Err()
}

func (f *faulty) Get(ctx context.Context, key string) ([]byte, string, error) {
	key, err := f.enter(ctx, key)
	defer f.mu.Unlock()
	r := f.records[key]
	switch {
	case f.fault == "absence is an error" && r.version == "":
		err = errors.New("not found")
	case f.fault == "stale reads":
		r = f.previous[key]
	case f.fault == "lends its memory":
		return r.value, r.version, err
	}
	return bytes.Clone(r.value), r.version, err
}

func (f *faulty) Swap(ctx context.Context, key, version string, value []byte) (string, error) {
	key, err := f.enter(ctx, key)
	defer f.mu.Unlock()
	if err != nil {
		return "", err
	}
	switch current := f.records[key].version; {
	case current == version:
	case f.fault == "creation overwrites" && version == "", f.fault == "update creates" && current == "":
	case f.fault == "vague":
		return "", errors.New("no")
	default:
		return "", registry.ErrConflict
	}
	f.writes++
	next := record{rand.Text(), bytes.Clone(value)}
	switch f.fault {
	case "racy":
		f.mu.Unlock()
		time.Sleep(time.Second)
		f.mu.Lock()
	case "counter":
		next.version = fmt.Sprint(f.writes)
	case "hash":
		next.version = fmt.Sprintf("%x", sha256.Sum256(value))
	case "small values":
		next.value = next.value[:min(len(value), 65535)]
	case "keeps the caller's memory":
		next.value = value
	}
	f.previous[key], f.records[key] = f.records[key], next
	if f.fault == "false conflict" && string(value) == "7" {
		return "", registry.ErrConflict
	}
	return next.version, nil
}

func TestRejectsFaultyRegistries(t *testing.T) {
	for fault, want := range map[string]string{
		"none":                      "<nil>",
		"absence is an error":       "a new registry is empty",
		"stale reads":               "values are kept exactly",
		"small values":              "65535 bytes",
		"lends its memory":          "values are kept exactly",
		"hash":                      "is not new",
		"creation overwrites":       `from version "" should have got registry.ErrConflict`,
		"update creates":            "only the current version is swapped",
		"vague":                     "should have got registry.ErrConflict\nno",
		"short keys":                "check-10",
		"keeps the caller's memory": "no memory is shared",
		"deaf":                      "an ended context is an error",
		"racy":                      "two swaps from version",
		"false conflict":            "7 was written by a swap that got registry.ErrConflict",
		"counter":                   "emptying does not bring versions back",
	} {
		synctest.Test(t, func(t *testing.T) {
			f := &faulty{fault: fault, records: map[string]record{}, previous: map[string]record{}}
			err := registrytest.Check(t.Context(), func() registry.Registry { return f }, f.empty)
			if !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%s: got %v, want %q", fault, err, want)
			}
		})
	}
}
