package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/peerlock/peerlock/registry"
)

// outage is how long the registry is down, which is well past its lease.
const outage = 2 * lease

// A faultyRegistry is a directory that fails, as a database can, while a file of a certain name is in it.
type faultyRegistry struct {
	registry.Registry
	dir string
}

func openRegistry(dir string) registry.Registry { return faultyRegistry{registry.Dir(dir), dir} }

func outageFile(dir string) string { return filepath.Join(dir, "outage") }

func (r faultyRegistry) check() error {
	if _, err := os.Stat(outageFile(r.dir)); err == nil {
		return errors.New("the story has taken it down")
	}
	return nil
}

func (r faultyRegistry) Get(ctx context.Context, key string) ([]byte, string, error) {
	if err := r.check(); err != nil {
		return nil, "", err
	}
	return r.Registry.Get(ctx, key)
}

func (r faultyRegistry) Swap(ctx context.Context, key, version string, value []byte) (string, error) {
	if err := r.check(); err != nil {
		return "", err
	}
	return r.Registry.Swap(ctx, key, version, value)
}

// takeRegistryDown returns once every replica has done work at the end of the outage.
func (f *fleet) takeRegistryDown() error {
	if err := os.WriteFile(outageFile(f.dir), nil, 0o600); err != nil {
		return err
	}
	_, err := f.awaitWork(time.Now().Add(outage))
	return errors.Join(err, os.Remove(outageFile(f.dir)))
}
