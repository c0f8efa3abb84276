package once

import (
	"encoding/hex"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/locks"
	"github.com/peerlock/peerlock/internal/test/codectest"
)

type reflected Message

func FuzzTheGeneratedCoder(f *testing.F) { codectest.Check[Message, reflected](f) }

var sample = table{version: 9, erased: 2, inRegistry: true, jobs: []view.Job{{
	Name: "schema", Seq: 7, Token: 3, Version: 8, Succeeded: 4, Failures: 5, Error: "no",
	Try: view.Try{Seq: 10, Session: 11, At: 12, Failures: 2, Deaths: 1},
}}}

// Users' registries have these bytes under this key, so every later release must read them there.
func TestFormat1IsRead(t *testing.T) {
	value, _ := hex.DecodeString("940109029199a6736368656d61070003080405a26e6f950a0b0c0201")
	if got, err := decode(value); err != nil || !reflect.DeepEqual(got, sample) {
		t.Errorf("got %+v, %v", got, err)
	}
	if key := keyOf(partOf("schema")); key != "jobs-31" {
		t.Errorf("the key is %s", key)
	}
}

func TestWhatCantBeReadIsNamed(t *testing.T) {
	newer, _ := codec.Marshal(&struct{ Format, Version any }{format + 1, "no longer a number"})
	unsorted := encode(table{jobs: []view.Job{{Name: "b"}, {Name: "a"}}})
	for value, want := range map[string]string{string(newer): "upgrade", string(unsorted): "damaged", "{}": "damaged"} {
		if _, err := decode([]byte(value)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", value, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(sample))
	f.Fuzz(func(t *testing.T, value []byte) {
		first, err := decode(value)
		if err != nil {
			return
		}
		if again, err := decode(encode(first)); err != nil || !reflect.DeepEqual(again, first) {
			t.Errorf("%+v comes back as %+v, %v", first, again, err)
		}
	})
}

func TestTheKeysHaveRoomForTheLimit(t *testing.T) {
	for _, pattern := range []string{"%d", "tenant-%05d", "%x/report", "%[1]d/%[1]d", "%b"} {
		var counts [keyCount]int
		for i := range MaxRegistryJobs {
			counts[partOf(fmt.Sprintf(pattern, i))]++
		}
		if most := slices.Max(counts[:]); most > maxPerKey {
			t.Errorf("%s: a key has %d names", pattern, most)
		}
	}
}

func TestAFullKeyFitsInAValue(t *testing.T) {
	const n = math.MaxInt64
	var full table
	for i := range maxPerKey {
		full.jobs = append(full.jobs, view.Job{
			Name: fmt.Sprintf("%0*d", locks.MaxName, i), Error: strings.Repeat("e", view.MaxJobError),
			Seq: n, Token: n, Version: n, Succeeded: n, Failures: math.MaxInt, Try: view.Try{Seq: n, Session: n, At: n},
		})
	}
	value := encode(full)
	got, err := decode(value)
	if len(value) > 1<<20 || err != nil {
		t.Fatalf("%d bytes, %v", len(value), err)
	}
	for name, want := range map[string]Verdict{"new": Full, full.jobs[0].Name: pending} {
		seen, _, _ := got.find(name)
		if r := write(seen, begun(seen, 1, 1, 1, 1)); got.judge(&r) != want {
			t.Errorf("%.9s: the verdict is %d, and not %d", name, got.judge(&r), want)
		}
	}
}
