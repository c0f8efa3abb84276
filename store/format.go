package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"go.etcd.io/bbolt"
)

// The package comment describes the format.
const (
	formatVersion = 1
	// lastVersion keeps damage that puts another record in the version's place from
	// passing for a newer release.
	lastVersion = 1000

	versionKey = 1
	digestKey  = 2
	lowKeys    = 16

	keySize = 8
	sumSize = 4
)

const (
	headerBucket = "header"
	lowBucket    = "low"
	mainBucket   = "main"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func bucketOf(key uint64) string {
	if key < lowKeys {
		return lowBucket
	}
	return mainBucket
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w (%w)", ErrDamaged, fmt.Errorf(format, args...))
}

// An entry is a key and value as bbolt holds them.
type entry struct{ key, value []byte }

func encode(r Record) entry {
	buf := make([]byte, 0, keySize+len(r.Value)+sumSize)
	buf = append(binary.BigEndian.AppendUint64(buf, r.Key), r.Value...)
	buf = binary.BigEndian.AppendUint32(buf, crc32.Checksum(buf, castagnoli))
	return entry{buf[:keySize], buf[keySize:]}
}

func encodeNumber(key, n uint64) entry {
	return encode(Record{key, binary.BigEndian.AppendUint64(nil, n)})
}

// checksum returns the checksum that e claims to have.
func (e entry) checksum() uint64 {
	return uint64(binary.BigEndian.Uint32(e.value[len(e.value)-sumSize:]))
}

// decode returns the record in e, which shares its memory.
func (e entry) decode() (Record, error) {
	if len(e.key) != keySize || len(e.value) <= sumSize {
		return Record{}, damaged("a record has the wrong size")
	}
	r := Record{binary.BigEndian.Uint64(e.key), e.value[:len(e.value)-sumSize]}
	if uint64(crc32.Update(crc32.Checksum(e.key, castagnoli), castagnoli, r.Value)) != e.checksum() {
		return Record{}, damaged("record %d fails its checksum", r.Key)
	}
	return r, nil
}

// headerNumber returns the number that the header bucket has under key.
func headerNumber(tx *bbolt.Tx, key uint64) (uint64, error) {
	if header := tx.Bucket([]byte(headerBucket)); header != nil {
		k := binary.BigEndian.AppendUint64(nil, key)
		if r, err := (entry{k, header.Get(k)}).decode(); err == nil && len(r.Value) == 8 {
			return binary.BigEndian.Uint64(r.Value), nil
		}
	}
	return 0, damaged("its header is unreadable")
}

// countKeys returns how many keys a cursor's bucket has.
func countKeys(c *bbolt.Cursor) (n int) {
	for key, _ := c.First(); key != nil; key, _ = c.Next() {
		n++
	}
	return n
}

// readRecords returns a copy of all records, checked against their checksums and the
// digest. The file must have passed verifyImage.
func readRecords(tx *bbolt.Tx) ([]Record, error) {
	switch version, err := headerNumber(tx, versionKey); {
	case err != nil:
		return nil, err
	case version > formatVersion && version <= lastVersion:
		return nil, fmt.Errorf("%w (format version %d; this release reads version %d)",
			ErrNewerVersion, version, formatVersion)
	case version != formatVersion ||
		countKeys(tx.Bucket([]byte(headerBucket)).Cursor()) != 2 || countKeys(tx.Cursor()) != 3:
		return nil, damaged("its layout is not that of version %d", formatVersion)
	}
	want, err := headerNumber(tx, digestKey)
	if err != nil {
		return nil, err
	}

	var records []Record
	digest := uint64(tx.ID())
	for _, name := range []string{lowBucket, mainBucket} {
		bucket := tx.Bucket([]byte(name))
		if bucket == nil {
			return nil, damaged("it has no bucket %q", name)
		}
		cursor := bucket.Cursor()
		for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
			e := entry{key, value}
			r, err := e.decode()
			if err != nil {
				return nil, err
			}
			if bucketOf(r.Key) != name || len(records) > 0 && r.Key <= records[len(records)-1].Key {
				return nil, damaged("record %d is out of place", r.Key)
			}
			digest += e.checksum()
			records = append(records, Record{r.Key, bytes.Clone(r.Value)})
		}
	}
	if digest != want {
		return nil, damaged("its records don't match their digest")
	}
	return records, nil
}

func apply(tx *bbolt.Tx, changes []Record) error {
	digest, err := headerNumber(tx, digestKey)
	if err != nil {
		return err
	}
	digest++ // as the transaction ID did

	var name string
	var cursor *bbolt.Cursor
	for _, c := range changes {
		if name != bucketOf(c.Key) {
			name = bucketOf(c.Key)
			cursor = tx.Bucket([]byte(name)).Cursor()
			cursor.Bucket().FillPercent = 1 // keys rise, so gaps would never fill
		}
		e, old := encode(c), entry{}
		old.key, old.value = cursor.Seek(e.key)
		exists := bytes.Equal(old.key, e.key)
		if exists {
			digest -= old.checksum()
		}
		if len(c.Value) > 0 {
			digest += e.checksum()
			err = put(cursor.Bucket(), e)
		} else if exists {
			err = cursor.Delete()
		}
		if err != nil {
			return err
		}
	}
	return put(tx.Bucket([]byte(headerBucket)), encodeNumber(digestKey, digest))
}

func put(b *bbolt.Bucket, e entry) error { return b.Put(e.key, e.value) }
