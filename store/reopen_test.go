package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

var firstVote, secondVote = Record{1, []byte("first")}, Record{2, []byte("second")}

// voted returns a loaded store in dir that holds firstVote.
func voted(t *testing.T, dir string) *Bolt {
	t.Helper()
	b := boltDisk(dir).start(t).(*Bolt)
	check(t, b.Commit([]Record{firstVote}))
	return b
}

// reopen does what a node does after a failed commit, and the store must hold want.
func reopen(t *testing.T, b *Bolt, want ...Record) {
	t.Helper()
	check(t, b.Close())
	if got, err := b.Load(); err != nil || !equal(got, want) {
		t.Fatalf("reopened with %v and error %v, want %v", got, err, want)
	}
	check(t, b.Check())
}

func TestAFailedCommitCanBeRepeatedAfterReopening(t *testing.T) {
	b, large := voted(t, t.TempDir()), Record{2, make([]byte, 1<<20)}
	b.db.MaxSize = 1 << 16 // a full disk
	failure := b.Commit([]Record{large})
	if err := b.Check(); failure == nil || !errors.Is(err, failure) {
		t.Fatalf("after %v, Check gave %v", failure, err)
	}
	if _, err := b.Load(); !errors.Is(err, ErrInUse) {
		t.Fatalf("a second node got %v from a failed store, want ErrInUse", err)
	}
	reopen(t, b, firstVote)
	check(t, b.Commit([]Record{large}))
	reopen(t, b, firstVote, large)
}

func TestReopeningVerifiesAndCanBeRetried(t *testing.T) {
	dir := t.TempDir()
	b := voted(t, dir)
	check(t, b.Close())
	good := readStore(t, dir)
	writeStore(t, dir, bytes.ReplaceAll(good, firstVote.Value, []byte("worst")))
	for range 2 {
		_, err := b.Load()
		if !errors.Is(err, ErrDamaged) || b.Commit([]Record{secondVote}) == nil || b.Check() == nil {
			t.Fatalf("Load gave %v, want ErrDamaged and a store that stays shut", err)
		}
	}
	writeStore(t, dir, good)
	reopen(t, b, firstVote)
}

// Pages that a failed sync left marked clean reach the disk only if they are written again.
func TestReopeningWritesTheSameBytesAgain(t *testing.T) {
	dir := t.TempDir()
	b, longAgo := voted(t, dir), time.Unix(1e9, 0)
	before := readStore(t, dir)
	check(t, os.Chtimes(b.path, longAgo, longAgo))
	check(t, b.Check()) // new times alone are no damage
	reopen(t, b, firstVote)
	check(t, b.Close())
	info, err := os.Stat(b.path)
	check(t, err)
	if same := bytes.Equal(before, readStore(t, dir)); !same || !info.ModTime().After(longAgo) {
		t.Errorf("same bytes: %t; last written: %v", same, info.ModTime())
	}
}

func TestNoticesAFileChangedUnderIt(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows lets nobody delete or cut an open store")
	}
	// Each gets the file's path, and its contents from before the second vote.
	for name, c := range map[string]struct {
		change func(path string, older []byte) error
		left   []Record
	}{
		"file deleted":      {func(path string, _ []byte) error { return os.Remove(path) }, nil},
		"directory deleted": {func(path string, _ []byte) error { return os.RemoveAll(filepath.Dir(path)) }, nil},
		"directory moved": {
			func(path string, _ []byte) error { return os.Rename(filepath.Dir(path), filepath.Dir(path)+".old") }, nil,
		},
		"overwritten": {
			func(path string, older []byte) error { return os.WriteFile(path, older, 0o600) }, []Record{firstVote},
		},
		"replaced by an exact copy": {func(path string, _ []byte) error {
			data, err := os.ReadFile(path)
			return errors.Join(err, os.Remove(path), os.WriteFile(path, data, 0o600))
		}, []Record{firstVote, secondVote}},
	} {
		for call, notice := range map[string]func(*Bolt) error{
			"Check":  (*Bolt).Check,
			"Commit": func(b *Bolt) error { return b.Commit([]Record{{Key: 1}}) },
		} {
			t.Run(name+"/"+call, func(t *testing.T) {
				dir := filepath.Join(t.TempDir(), "data")
				b := voted(t, dir)
				older := readStore(t, dir)
				check(t, errors.Join(b.Commit([]Record{secondVote}), b.Check(), c.change(b.path, older)))
				for _, err := range []error{notice(b), b.Check(), b.Commit([]Record{secondVote})} {
					if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "deleted or replaced") {
						t.Fatalf("got %v, want ErrDamaged with its cause", err)
					}
				}
				reopen(t, b, c.left...)
				check(t, b.Commit([]Record{firstVote, secondVote}))
				reopen(t, b, firstVote, secondVote)
			})
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	s := boltDisk(b.TempDir()).start(b).(*Bolt)
	b.ReportAllocs()
	for b.Loop() {
		check(b, s.Check())
	}
}
