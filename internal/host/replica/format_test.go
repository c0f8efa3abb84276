package replica

import (
	"bytes"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/cluster/fleet"
)

func fixture(t testing.TB) []byte {
	data, err := os.ReadFile("testdata/format2.json")
	if err != nil {
		t.Fatal(err)
	}
	return bytes.TrimSpace(data)
}

func TestFormatTwoIsReadAndWritten(t *testing.T) {
	entry := func(id string) fleet.Entries {
		host := fleet.Host{
			Incarnation: 1<<62 - 1, ID: "web-" + id, Addr: "192.0.2.7:7400",
			Machine: "m", Network: "n", Listen: ":7400",
		}
		return fleet.Entries{{
			ID: id, Host: host, Version: 4, Lease: 15 * time.Second, Grace: time.Minute, TTL: 4 * time.Second,
			Backers: []string{"b"}, Renewed: 8, Acknowledged: 5, Stopped: id == "b",
		}}
	}
	want := &fleet.Record{
		Generation: 1<<60 + 1, Serial: 9, Settings: catalog.Defaults, Ceiling: 1<<59 + 1, Replicas: 12, Version: 5,
		Members: entry("a"), Former: entry("b"), Elsewhere: entry("c"), Survivor: "a", Waited: time.Second,
		Renewer: "a",
	}
	if got := encode(want); !bytes.Equal(got, fixture(t)) {
		t.Errorf("wrote %s", got)
	}
	if got, err := decode(fixture(t)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v, %v", got, err)
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	with := func(old, new string) string { return strings.Replace(string(fixture(t)), old, new, 1) }
	for data, want := range map[string]string{
		`{"format":3,"serial":""}`:       "newer format 3",
		`{}`:                             "damaged",
		with(`"members"`, `"others"`):    "damaged",
		with(`15000000000`, `1`):         "damaged",
		with(`"id":"a"`, `"id":""`):      "damaged",
		with(`"fleet":12`, `"fleet":-1`): "damaged",
	} {
		if _, err := decode([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %v, want %q", data, err, want)
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(fixture(f))
	f.Add([]byte(`{"format":2}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := decode(data)
		if err != nil || r == nil {
			return
		}
		if again, err := decode(encode(r)); err != nil || !reflect.DeepEqual(again, r) {
			t.Fatalf("%+v became %+v, %v", r, again, err)
		}
	})
}
