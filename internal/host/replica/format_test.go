package replica

import (
	"bytes"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/cluster/slots"
	"github.com/peerlock/peerlock/store"
)

func fixture(t testing.TB) []byte {
	data, err := os.ReadFile("testdata/format1.json")
	if err != nil {
		t.Fatal(err)
	}
	return bytes.TrimSpace(data)
}

func TestFormatOneIsReadAndWritten(t *testing.T) {
	want := &slots.Record{
		Charter: slots.Charter{Secret: "NOTAREALSECRET234567NOTREAL", Lease: 15 * time.Second, Settings: catalog.Defaults},
		State:   slots.Running, Host: slots.Host{Incarnation: 1<<62 - 1, ID: "web-1a2b", Addr: "192.0.2.7:7400"},
		Serial: 9, SentAt: 3 * time.Second, Replicas: 12, Store: []store.Record{{Key: 1, Value: []byte("one")}, {Key: 6, Value: []byte{0, 255}}},
	}
	if got, err := decode(fixture(t)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v, %v", got, err)
	}
	if got, err := encode(want); err != nil || !bytes.Equal(got, fixture(t)) {
		t.Errorf("wrote %s, %v", got, err)
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	with := func(old, new string) string { return strings.Replace(string(fixture(t)), old, new, 1) }
	for data, want := range map[string]string{
		`{"format":2,"state":7}`:         "newer format 2",
		``:                               "damaged",
		`{}`:                             "damaged",
		with(`"running"`, `"walking"`):   "damaged",
		with(`15000000000`, `1`):         "damaged",
		with(`"key":6`, `"key":1`):       "damaged",
		with(`"fleet":12`, `"fleet":-1`): "damaged",
	} {
		if _, err := decode([]byte(data)); !errors.Is(err, slots.ErrUnreadable) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %v, want %q", data, err, want)
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(fixture(f))
	f.Add([]byte(`{"format":2}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := decode(data)
		if err != nil {
			if !errors.Is(err, slots.ErrUnreadable) {
				t.Fatal(err)
			}
			return
		}
		if data, err = encode(r); err != nil {
			t.Fatal(err)
		}
		if again, err := decode(data); err != nil || !reflect.DeepEqual(again, r) {
			t.Fatalf("%+v became %+v, %v", r, again, err)
		}
	})
}
