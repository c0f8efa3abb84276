package peerlocktest

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/peerlock/peerlock/registry"
)

var errUnreachable = errors.New("peerlocktest: the registry is out of reach")

// An access is one process's way to its fleet's registry.
type access struct {
	registry.Registry
	down, isolated *atomic.Bool // the registry, and the process's machine
	crashed        atomic.Bool
}

func (a *access) cut() bool { return a.down.Load() || a.isolated.Load() || a.crashed.Load() }

func (a *access) Get(ctx context.Context, key string) ([]byte, string, error) {
	if a.cut() {
		return nil, "", errUnreachable
	}
	return a.Registry.Get(ctx, key)
}

func (a *access) Swap(ctx context.Context, key, version string, value []byte) (string, error) {
	if a.cut() {
		return "", errUnreachable
	}
	return a.Registry.Swap(ctx, key, version, value)
}
