package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/peerlock/peerlock/internal/host/durable"
)

const (
	fileName = "peerlock.db"

	// lockWait gives a process that was just killed time to let go of the file.
	lockWait = 250 * time.Millisecond
)

// Bolt is a [Store] in a bbolt file, which it keeps locked until Close. It is
// safe for concurrent use.
type Bolt struct {
	path string

	mu     sync.Mutex
	db     *bbolt.DB // nil while closed
	file   *os.File  // the one under db
	meta   metaPages // as last verified or committed
	loaded bool      // a node has claimed the store
	err    error     // once set, the answer to every call until the store is reopened
	wedged bool      // bbolt panicked, and may still hold its mutexes
}

// OpenBolt opens the store in dir. It creates dir and the file peerlock.db, for
// their owner only, if they are absent; that needs a file system with hard
// links. Errors include [ErrInUse], [ErrDamaged] and [ErrNewerVersion]. Nothing
// but Commit changes an existing store's contents.
func OpenBolt(dir string) (*Bolt, error) {
	if dir == "" {
		return nil, errors.New("the data directory's name is empty: give each member a directory of its own")
	}
	// Load opens the file by name, perhaps after the host changes directory.
	path, err := filepath.Abs(filepath.Join(dir, fileName))
	if err != nil {
		return nil, fmt.Errorf("data directory %q: %w", dir, err)
	}
	b := &Bolt{path: path}
	if err := b.open(); err != nil {
		return nil, b.explain(err)
	}
	return b, nil
}

func (b *Bolt) open() error {
	info, err := os.Stat(b.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = create(b.path)
	case err == nil && !info.Mode().IsRegular():
		err = damaged("not a regular file")
	case err == nil:
		err = checkSize(info.Size()) // bbolt takes an empty file for a new one
	}
	if err != nil {
		return err
	}
	// On every open, as whoever created the file may have died before this.
	if err := durable.SyncDir(filepath.Dir(b.path)); err != nil {
		return err
	}

	// Read-only, bbolt keeps writers out and looks at the meta pages alone.
	// Only a file that proves sound meanwhile is opened for writing.
	if err := b.lock(true); err != nil {
		return err
	}
	_, err = b.read()
	if err == nil {
		err = b.persist()
	}
	if err := errors.Join(err, b.release()); err != nil {
		return err
	}
	if err := b.lock(false); err != nil {
		return err
	}
	err = b.checkFile()
	if errors.Is(err, errReplaced) {
		err = ErrInUse // someone else had the file between the two locks
	}
	if err != nil {
		return errors.Join(err, b.release())
	}
	return nil
}

// persist makes the disk hold what read has just verified, which came from the kernel's
// cache. A process that was killed may have left pages there unsynced. Worse, after a
// failed sync Linux keeps the pages but marks them clean, so that no later sync writes
// them. Only a meta page can be in that state and matter, because bbolt writes one only
// after the pages that it refers to are synced. So those are written again, unchanged.
func (b *Bolt) persist() error {
	if _, err := b.file.WriteAt(b.meta[:], 0); err != nil {
		return err
	}
	return b.file.Sync()
}

func (b *Bolt) lock(readOnly bool) (err error) {
	b.db, err = bbolt.Open(b.path, 0, &bbolt.Options{
		ReadOnly:     readOnly,
		Timeout:      lockWait,
		PageSize:     pageSize,
		NoStatistics: true,
		OpenFile: func(name string, _ int, _ os.FileMode) (_ *os.File, err error) {
			b.file, err = os.OpenFile(name, os.O_RDWR, 0) // never created here; writable for persist
			return b.file, err
		},
	})
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return ErrInUse
	case errors.Is(err, bolterrors.ErrInvalid), errors.Is(err, bolterrors.ErrChecksum),
		errors.Is(err, bolterrors.ErrVersionMismatch):
		return damaged("%w", err)
	}
	return err
}

// read verifies the whole file and returns its records.
func (b *Bolt) read() (records []Record, err error) {
	data, err := io.ReadAll(io.NewSectionReader(b.file, 0, math.MaxInt64))
	if err == nil {
		err = verifyImage(data)
	}
	if err != nil {
		return nil, err
	}
	b.meta = metaPages(data)
	err = b.transact(false, func(tx *bbolt.Tx) (err error) {
		records, err = readRecords(tx)
		return err
	})
	return records, err
}

// transact calls fn in a transaction. bbolt reads through a mapping, so a disk that
// fails or a file that is cut while open shows up as a fault or a panic. That becomes an
// error, with no rollback, which would read the same pages again.
func (b *Bolt) transact(writable bool, fn func(*bbolt.Tx) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			b.wedged, err = true, damaged("while open: %v", p)
		}
	}()
	tx, err := b.db.Begin(writable)
	if err != nil {
		return err
	}
	if err := fn(tx); err != nil || !writable {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

// explain adds the place and the fix to an error, if there is one.
func (b *Bolt) explain(err error) error {
	dir := filepath.Dir(b.path)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrInUse):
		return fmt.Errorf("data directory %q is %w: stop that node, or give each member a directory of its own",
			dir, err)
	case errors.Is(err, errReplaced):
		return fmt.Errorf("store %q is %w: leave a running member's data directory alone", b.path, err)
	case errors.Is(err, ErrDamaged):
		return fmt.Errorf("store %q is %w: move it away and restart, and this member rejoins blank", b.path, err)
	case errors.Is(err, ErrNewerVersion):
		return fmt.Errorf("store %q was %w: upgrade peerlock", b.path, err)
	}
	return fmt.Errorf("data directory %q must be a writable directory on a working disk with free space: %w", dir, err)
}

// Load claims the store, verifies the whole file and returns its records in key order.
// Until Close, another Load fails with [ErrInUse]. After Close, or a Load that failed
// otherwise, it first opens the store as [OpenBolt] does, and so makes an empty one if
// the file is gone.
func (b *Bolt) Load() (records []Record, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.loaded:
		return nil, b.explain(ErrInUse)
	case b.db == nil:
		err = b.open()
	case b.err != nil:
		return nil, b.err
	default:
		err = b.checkFile()
	}
	if err == nil {
		records, err = b.read()
	}
	if err != nil {
		b.err = b.explain(errors.Join(err, b.release()))
		return nil, b.err
	}
	b.loaded, b.err = true, nil
	return records, nil
}

// Commit applies the changes in one transaction, and syncs it. It fails if the file has
// been deleted or replaced. After an error, what the kernel shows may not be what the
// disk holds, so every Commit fails until Close and Load have reopened the store.
func (b *Bolt) Commit(changes []Record) error {
	return b.use(func() error { return b.commit(changes) })
}

// Check returns the error that Commit would, if the store is closed, has failed, or has
// had its file deleted, replaced or overwritten. It writes nothing and is cheap. Its
// error lasts as Commit's does, and for a changed file it wraps [ErrDamaged].
func (b *Bolt) Check() error { return b.use(b.checkFile) }

// use calls op, unless the store is closed or has failed. An error from op becomes the
// answer to later calls.
func (b *Bolt) use(op func() error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err == nil {
		b.err = b.explain(op())
	}
	return b.err
}

// checkFile checks that the store's path still names the open file, and that nobody has
// copied another over it, which would show in the meta pages.
func (b *Bolt) checkFile() error {
	held, err := b.file.Stat()
	if err != nil {
		return err
	}
	switch named, err := os.Stat(b.path); {
	case errors.Is(err, fs.ErrNotExist), err == nil && !os.SameFile(held, named):
		return errReplaced
	case err != nil:
		return err
	}
	var meta metaPages
	_, err = b.file.ReadAt(meta[:], 0)
	if errors.Is(err, io.EOF) || err == nil && meta != b.meta {
		return errReplaced
	}
	return err
}

// commit checks the file first, so as not to write into another, and again at the end,
// so as not to acknowledge what the next Load would not find.
func (b *Bolt) commit(changes []Record) error {
	if len(changes) == 0 {
		return nil
	}
	if err := b.checkFile(); err != nil {
		return err
	}
	if err := b.transact(true, func(tx *bbolt.Tx) error { return apply(tx, changes) }); err != nil {
		return err
	}
	if _, err := b.file.ReadAt(b.meta[:], 0); err != nil {
		return err
	}
	return b.checkFile()
}

// Close releases the file, until the next Load. Closing again does nothing.
func (b *Bolt) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.loaded, b.err = false, errClosed
	return b.release()
}

// release closes the file, if it is open, and so unlocks it.
func (b *Bolt) release() error {
	db, wedged := b.db, b.wedged
	b.db, b.wedged = nil, false
	switch {
	case db == nil:
		return nil
	case wedged:
		return abandon(b.file)
	}
	return db.Close()
}
