package once

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/base/view"
)

// A registry can't list its keys, so the jobs are spread over a fixed set. Its size, the keys'
// names and the hash are part of the stored format.
const keyCount = 32

// MaxRegistryJobs is the number of names for which a registry has room.
const MaxRegistryJobs = 10_000

// maxPerKey is over six standard deviations above a key's share of MaxRegistryJobs. With the longest
// names and errors, that many records still take little over half of the 1 MiB that a value may have.
const maxPerKey = 420

// format is the version of a key's value. A release that writes what an earlier one must not lose
// or ignore raises it.
const format = 1

// Keys returns the keys under which a registry has the jobs.
func Keys() (keys []string) {
	for part := range keyCount {
		keys = append(keys, keyOf(part))
	}
	return keys
}

func keyOf(part int) string { return fmt.Sprintf("jobs-%02d", part) }

// partOf needs a hash that spreads names evenly whatever their pattern, or a key would be full too soon.
func partOf(name string) int { return int(sha256.Sum256([]byte(name))[0] % keyCount) }

// part returns the number of the key that r is about.
func (r *Request) part() int {
	if r.Kind == Page {
		return r.Part
	}
	return partOf(r.Job.Name)
}

// stored is the value of a key. It is msgpack and not JSON, because each run writes it twice.
type stored struct {
	Format          int
	Version, Erased uint64
	Jobs            []view.Job
}

func encode(t table) []byte {
	value, err := codec.Marshal(&stored{Format: format, Version: t.version, Erased: t.erased, Jobs: t.jobs})
	if err != nil {
		panic(err) // the limits on a table keep it encodable
	}
	return value
}

func decode(value []byte) (table, error) {
	if len(value) == 0 {
		return table{inRegistry: true}, nil
	}
	var s stored
	if codec.Unmarshal(value, &s) == nil && s.valid() {
		return table{jobs: s.Jobs, version: s.Version, erased: s.Erased, inRegistry: true}, nil
	}
	var head struct{ Format int } // a later format may give the other fields other types
	if codec.Unmarshal(value, &head) == nil && head.Format > format {
		return table{}, fmt.Errorf("it has the newer format %d, and this release reads up to %d; upgrade peerlock",
			head.Format, format)
	}
	return table{}, errors.New("it is damaged or another program's; restore it, or delete it to forget its jobs")
}

func (s *stored) valid() bool {
	unstorable := func(j view.Job) bool { return !storable(j) }
	return s.Format == format && view.ValidJobs(s.Jobs) && !slices.ContainsFunc(s.Jobs, unstorable)
}

// Imported returns the values of the keys for a registry that takes over a view's jobs, in the
// order of [Keys]. It is nil for a key that gets none.
func Imported(v *view.View) [][]byte {
	var tables [keyCount]table
	for _, j := range v.Jobs {
		if t := &tables[partOf(j.Name)]; j.HasSucceeded() {
			t.jobs = append(t.jobs, view.Job{Name: j.Name, Seq: j.Seq})
		}
	}
	values := make([][]byte, keyCount)
	for part, t := range tables {
		if t.jobs != nil {
			values[part] = encode(t)
		}
	}
	return values
}

// Untouched reports whether a key's value is empty or from [Imported], so that no run has written it.
func Untouched(value []byte) bool {
	t, err := decode(value)
	return err == nil && t.version == 0
}
