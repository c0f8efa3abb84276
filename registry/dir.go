package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/peerlock/peerlock/internal/host/durable"
)

// Dir returns a registry in a directory, for the processes of one user on one machine.
// The directory is made if need be, and must be on a local file system. A write is on
// the disk when Swap returns, and a process that is killed leaves no damage.
//
// On Unix, calls fail if another user has made the directory, one above it or a record in a
// place where anyone may write, such as /tmp. That user could choose the cluster's secret.
func Dir(path string) Registry {
	if path == "" {
		const fix = "name a directory that all the processes share"
		return invalid{errors.New("registry: Dir was given an empty path: " + fix)}
	}
	abs, err := filepath.Abs(path)
	if err != nil {
		return invalid{fmt.Errorf("registry: directory %q: %w", path, err)}
	}
	return directory{abs}
}

// A directory has a file for each record. Writers take no lock, since one that froze
// with it would keep the others from writing. Instead a writer
//
//  1. writes the new record to a draft file,
//  2. removes all other drafts for that key,
//  3. compares the version, and
//  4. renames its draft over the record, or starts again if the draft is gone.
//
// Of two writers, at least one starts step 2 after the other's draft exists. Either it
// removes that draft, or the draft is the record already, and step 3 sees it. Step 2
// also clears up after writers that were killed.
type directory struct{ path string }

func (d directory) Get(ctx context.Context, key string) ([]byte, string, error) {
	if err := checkCall(ctx, key); err != nil {
		return nil, "", d.explain(err)
	}
	value, version, err := d.read(key)
	return value, version, d.explain(err)
}

func (d directory) Swap(ctx context.Context, key, version string, value []byte) (string, error) {
	if err := checkCall(ctx, key); err != nil {
		return "", d.explain(err)
	}
	next := newVersion()
	err := retry(ctx, overtaken, func() error {
		// A writer that has lost already must not disturb the others.
		if err := d.compare(key, version); err != nil {
			return err
		}
		draft, err := d.writeDraft(key, next, value)
		if err != nil {
			return err
		}
		defer os.Remove(filepath.Join(d.path, draft))
		return d.commit(key, version, draft)
	})
	if err == nil {
		err = durable.SyncDir(d.path)
	}
	if err != nil {
		return "", d.explain(err)
	}
	return next, nil
}

func overtaken(err error) bool { return errors.Is(err, fs.ErrNotExist) || busy(err) }

// The prefixes keep keys such as "nul" from naming a device on Windows.
func recordFile(key string) string  { return "record-" + key }
func draftPrefix(key string) string { return "draft-" + key + "." }

// header is the line that precedes the value in a record's file.
func header(version string, value []byte) string {
	return fmt.Sprintf("%s %08x\n", version, crc32.ChecksumIEEE(append([]byte(version), value...)))
}

func (d directory) read(key string) (value []byte, version string, err error) {
	data, err := d.readFile(recordFile(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil
	} else if err != nil {
		return nil, "", err
	}
	line, value, _ := bytes.Cut(data, []byte("\n"))
	version, _, _ = strings.Cut(string(line), " ")
	if version == "" || !bytes.HasPrefix(data, []byte(header(version, value))) {
		const fix = "stop all the processes and empty the directory"
		return nil, "", fmt.Errorf("the file %s is damaged: %s", recordFile(key), fix)
	}
	return value, version, nil
}

func (d directory) readFile(name string) ([]byte, error) {
	// What is missing here is not opened, since another user could make it in between.
	if err := checkOwners(filepath.Join(d.path, name)); err != nil {
		return nil, err
	}
	// On Windows, only a file that was opened through a Root can be replaced while open.
	root, err := os.OpenRoot(d.path)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.ReadFile(name)
}

func (d directory) compare(key, version string) error {
	_, current, err := d.read(key)
	if err == nil && current != version {
		return ErrConflict
	}
	return err
}

// writeDraft is step 1. It returns the draft's name, which is never used again.
func (d directory) writeDraft(key, version string, value []byte) (string, error) {
	if err := durable.MkdirAll(d.path); err != nil {
		return "", err
	}
	root, err := os.OpenRoot(d.path)
	if err != nil {
		return "", err
	}
	defer root.Close()
	draft := draftPrefix(key) + newVersion()
	f, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	_, err = f.Write(append([]byte(header(version, value)), value...))
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		_ = root.Remove(draft)
		return "", err
	}
	return draft, nil
}

// commit is steps 2 to 4. Its error is fs.ErrNotExist if the draft is gone.
func (d directory) commit(key, version, draft string) error {
	root, err := os.OpenRoot(d.path)
	if err != nil {
		return err
	}
	defer root.Close()
	entries, err := os.ReadDir(d.path)
	if err != nil {
		return err
	}
	// Without this check, two writers could keep removing each other's drafts.
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == draft }) {
		return fmt.Errorf("other writers keep overtaking this one: %w", fs.ErrNotExist)
	}
	for _, e := range entries {
		if name := e.Name(); name != draft && strings.HasPrefix(name, draftPrefix(key)) {
			err := atomically(root, func() error { return root.Remove(name) })
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	if err := d.compare(key, version); err != nil {
		return err
	}
	return atomically(root, func() error { return root.Rename(draft, recordFile(key)) })
}

func (d directory) explain(err error) error {
	switch {
	case err == nil || errors.Is(err, ErrConflict):
		return err
	case errors.Is(err, fs.ErrPermission):
		err = fmt.Errorf("%w: run all the processes as one user, who may read and write it", err)
	}
	return fmt.Errorf("registry: directory %q: %w", d.path, err)
}
