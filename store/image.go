package store

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
)

// Sizes and flags of bbolt's file format, version 2.
const (
	pageSize     = 4096
	pageHeader   = 16 // ID 8, flags 2, count 2, further pages 4
	elementSize  = 16
	bucketHeader = 16 // root page 8, sequence 8

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10
	bucketFlag   = 0x01

	maxDepth = 64 // of a tree whose every branch has at least two children
)

var native = binary.NativeEndian

// An image is a bbolt file in memory, whose structure is being verified.
type image struct {
	data    []byte
	claimed []bool // by page; each has at most one use
}

// verifyImage checks the structure of a bbolt file: its meta pages, its free list, and
// every offset in its trees. It leaves the meaning of keys and values to the caller.
//
// bbolt itself trusts its pages. One flipped bit can send it round a cycle,
// have it allocate terabytes or let it overwrite a live page, and recover helps
// with none of those. So it reads only files that have passed.
func verifyImage(data []byte) error {
	if err := checkSize(int64(len(data))); err != nil {
		return err
	}
	var metas [2]meta
	for i := range metas {
		var ok bool
		metas[i], ok = parseMeta(data[i*pageSize:])
		if !ok {
			return damaged("meta page %d is unreadable, so the last commit may be lost", i)
		}
	}
	older, m := metas[0], metas[1]
	if older.txID > m.txID {
		older, m = m, older
	}
	if m.txID != older.txID+1 {
		return damaged("its meta pages are not of successive commits")
	}
	if m.pages > uint64(len(data)/pageSize) {
		return damaged("cut short at %d of %d pages", len(data)/pageSize, m.pages)
	}

	f := &image{data: data, claimed: make([]bool, m.pages)}
	if err := f.claimFree(m.freelist); err != nil {
		return err
	}
	_, err := f.tree(m.root, 0)
	return err
}

func checkSize(size int64) error {
	if size < 4*pageSize || size%pageSize != 0 {
		return damaged("cut short at %d bytes", size)
	}
	return nil
}

// metaPages are the start of a bbolt file. Every commit changes one of the two.
type metaPages [2 * pageSize]byte

type meta struct{ root, freelist, pages, txID uint64 }

func parseMeta(page []byte) (m meta, ok bool) {
	b := page[pageHeader:]
	sum := fnv.New64a()
	sum.Write(b[:56])
	m = meta{native.Uint64(b[16:]), native.Uint64(b[32:]), native.Uint64(b[40:]), native.Uint64(b[48:])}
	return m, native.Uint32(b[8:]) == pageSize && native.Uint64(b[56:]) == sum.Sum64()
}

func parsePageHeader(page []byte) (flags uint16, count uint64) {
	return native.Uint16(page[8:]), uint64(native.Uint16(page[10:]))
}

func (f *image) claim(id uint64) error {
	if id < 2 || id >= uint64(len(f.claimed)) || f.claimed[id] {
		return damaged("page %d is out of range or used twice", id)
	}
	f.claimed[id] = true
	return nil
}

// page claims and returns a page, with those that it overflows into.
func (f *image) page(id uint64) ([]byte, error) {
	if err := f.claim(id); err != nil {
		return nil, err
	}
	page := f.data[id*pageSize:]
	if native.Uint64(page) != id {
		return nil, damaged("page %d has the wrong ID", id)
	}
	further := uint64(native.Uint32(page[12:]))
	for i := range further {
		if err := f.claim(id + 1 + i); err != nil {
			return nil, err
		}
	}
	return page[:(1+further)*pageSize], nil
}

// claimFree claims the free list at page id, and every page on it.
func (f *image) claimFree(id uint64) error {
	page, err := f.page(id)
	if err != nil {
		return err
	}
	flags, count := parsePageHeader(page)
	ids := page[pageHeader:]
	if count == 0xffff { // too many for the header, so the count comes first
		count, ids = native.Uint64(ids), ids[8:]
	}
	if flags != freelistPage || count > uint64(len(ids)/8) {
		return damaged("its free list is malformed")
	}
	for i := range count {
		if err := f.claim(native.Uint64(ids[8*i:])); err != nil {
			return err
		}
	}
	return nil
}

// tree verifies the pages under page id, and returns their first key.
func (f *image) tree(id uint64, depth int) (first []byte, err error) {
	page, err := f.page(id)
	if err != nil {
		return nil, err
	}
	flags, count := parsePageHeader(page)
	switch {
	case depth > maxDepth:
		return nil, damaged("page %d lies too deep", id)
	case flags != branchPage:
		return f.leaf(page, depth, false)
	case count == 0 || pageHeader+count*elementSize > uint64(len(page)):
		return nil, damaged("branch page %d is malformed", id)
	}
	for i := range count {
		element := page[pageHeader+i*elementSize:] // offset 4, key size 4, child 8
		key, err := f.tree(native.Uint64(element[8:]), depth+1)
		if err != nil {
			return nil, err
		}
		// A wrong key here would load well, then misdirect later commits.
		e, ok := cutEntry(element, native.Uint32(element), native.Uint32(element[4:]), 0)
		if !ok || key == nil || !bytes.Equal(e.key, key) {
			return nil, damaged("branch page %d has a wrong key", id)
		}
		if i == 0 {
			first = key
		}
	}
	return first, nil
}

// leaf verifies a leaf page and the buckets in it, and returns its first key. A small
// bucket's only leaf is inline, in the bucket's value, and holds no further buckets.
func (f *image) leaf(page []byte, depth int, inline bool) (first []byte, err error) {
	if len(page) < pageHeader {
		return nil, damaged("a leaf page is cut short")
	}
	flags, count := parsePageHeader(page)
	if flags != leafPage || pageHeader+count*elementSize > uint64(len(page)) {
		return nil, damaged("a leaf page is malformed")
	}
	for i := range count {
		element := page[pageHeader+i*elementSize:] // flags 4, offset 4, key size 4, value size 4
		e, ok := cutEntry(element, native.Uint32(element[4:]), native.Uint32(element[8:]), native.Uint32(element[12:]))
		switch flags := native.Uint32(element); {
		case ok && flags == 0: // a plain value
		case !ok || flags != bucketFlag || inline || len(e.value) < bucketHeader:
			err = damaged("a leaf page has a malformed entry")
		case native.Uint64(e.value) == 0: // no root page
			_, err = f.leaf(e.value[bucketHeader:], depth+1, true)
		default:
			_, err = f.tree(native.Uint64(e.value), depth+1)
		}
		if err != nil {
			return nil, err
		}
		if i == 0 {
			first = e.key
		}
	}
	return first, nil
}

func cutEntry(b []byte, offset, keyLen, valueLen uint32) (e entry, ok bool) {
	value := uint64(offset) + uint64(keyLen)
	end := value + uint64(valueLen)
	if end > uint64(len(b)) {
		return entry{}, false
	}
	return entry{b[offset:value], b[value:end]}, true
}
