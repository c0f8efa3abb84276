package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"

	"github.com/peerlock/peerlock/internal/host/durable"
)

// create makes an empty store at path, unless another process gets there first.
// The file takes that name only when complete, so a crash leaves at worst a
// stray temporary file. The caller syncs the directory.
func create(path string) error {
	dir := filepath.Dir(path)
	if err := durable.MkdirAll(dir); err != nil {
		return err
	}
	tmp, err := os.CreateTemp(dir, fileName+".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(tmp.Name())
	if err := tmp.Close(); err != nil {
		return err
	}
	db, err := bbolt.Open(tmp.Name(), 0, &bbolt.Options{PageSize: pageSize})
	if err != nil {
		return err
	}
	if err := errors.Join(db.Update(initialize), db.Close()); err != nil {
		return err
	}
	// A rename would replace a store that the other process already votes with.
	if err := os.Link(tmp.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func initialize(tx *bbolt.Tx) error {
	for _, name := range []string{headerBucket, lowBucket, mainBucket} {
		if _, err := tx.CreateBucket([]byte(name)); err != nil {
			return err
		}
	}
	header := tx.Bucket([]byte(headerBucket))
	return errors.Join(
		put(header, encodeNumber(versionKey, formatVersion)),
		put(header, encodeNumber(digestKey, uint64(tx.ID()))),
	)
}
