package codec

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"
)

type header struct {
	Kind uint8
	Seq  uint64
}

type item struct {
	Name string
	Held bool
}

type message struct {
	header
	Delta int64
	TTL   time.Duration
	Item  item
	Next  *message
	Items []item
	Raw   []byte
}

func sample() *message {
	return &message{
		header: header{3, math.MaxUint64}, Delta: math.MinInt64, TTL: time.Second,
		Item:  item{"\xff\x00 not UTF-8", true},
		Next:  &message{Delta: -200, TTL: 70000},
		Items: []item{{strings.Repeat("a", 40), true}, {strings.Repeat("b", 300), false}},
		Raw:   []byte{1, 2, 3},
	}
}

func marshal[T any](tb testing.TB, v *T) []byte {
	tb.Helper()
	data, err := Marshal(v)
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func TestReusedCodersKeepNothing(t *testing.T) {
	var (
		enc Encoder[message]
		got message
	)
	large := &message{Items: make([]item, 60_000), Raw: make([]byte, 1<<20)}
	large.Items[59_999].Name = strings.Repeat("c", 1<<16)
	for i, want := range []*message{sample(), {}, large, sample()} {
		data, err := enc.Encode(want)
		if err != nil {
			t.Fatal(err)
		}
		if err := Unmarshal([]byte{0x92, 1, 0xa1, 'x'}, &got); err == nil || got.Kind != 0 {
			t.Fatalf("a string for a number gave %+v, %v", got, err)
		}
		got.Delta = 1
		if err := Unmarshal(data, &got); err != nil {
			t.Fatal(err)
		}
		clear(data)
		if !reflect.DeepEqual(&got, want) {
			t.Errorf("value %d changed on the way", i)
		}
	}
}

func TestFieldsMayBeAppended(t *testing.T) {
	type newer struct {
		Name  string
		Held  bool
		Extra *message
	}
	var old []item
	if err := Unmarshal(marshal(t, &[]newer{{"a", true, sample()}, {"b", false, nil}}), &old); err != nil {
		t.Fatal(err)
	}
	if want := []item{{"a", true}, {"b", false}}; !reflect.DeepEqual(old, want) {
		t.Errorf("from a newer writer: got %v, want %v", old, want)
	}
	got := newer{Extra: sample()}
	if err := Unmarshal(marshal(t, &old[0]), &got); err != nil || got != (newer{"a", true, nil}) {
		t.Errorf("from an older writer: got %v, %v", got, err)
	}
}

func TestFormatIsPinned(t *testing.T) {
	got := marshal(t, &message{header: header{1, 300}, Delta: -1, TTL: 200, Item: item{"a", true}})
	if want := "\x98\x01\xcd\x01\x2c\xff\xcc\xc8\x92\xa1a\xc3\xc0\xc0\xc0"; string(got) != want {
		t.Errorf("got %x, want %x", got, want)
	}
}

func TestMalformedInput(t *testing.T) {
	for name, c := range map[string]struct {
		data string
		want error
	}{
		"empty":         {"", errTruncated},
		"short number":  {"\x91\xcf\x00", errTruncated},
		"short length":  {"\xdc\x00", errTruncated},
		"huge string":   {"\xdb\xff\xff\xff\xff", errTruncated},
		"huge array":    {"\xdd\xff\xff\xff\xff", errTruncated},
		"trailing":      {"\x90\x00", errTrailing},
		"map":           {"\x80", errKind},
		"extension":     {"\x91\xc7\x00\x01", errKind},
		"deepest":       {"\x93\x00\x00" + strings.Repeat("\x91", maxDepth-1) + "\x00", nil},
		"too deep":      {strings.Repeat("\x91", maxDepth+1) + "\x00", errDepth},
		"too many":      {"\xdd\x00\x04\x00\x00" + strings.Repeat("\x00", 1<<18), errValues},
		"many in parts": {"\x94" + strings.Repeat("\xdc\xff\xff"+strings.Repeat("\x00", 0xffff), 4), errValues},
	} {
		if err := Unmarshal([]byte(c.data), new(header)); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestEncodeRefusesTheUnreadable(t *testing.T) {
	if _, err := Marshal(&message{Items: make([]item, maxValues)}); !errors.Is(err, errValues) {
		t.Errorf("got %v, want %v", err, errValues)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(marshal(f, sample()))
	f.Add([]byte("\x91\xc7\x00\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second message
		if Unmarshal(data, &first) != nil {
			return
		}
		// Writing out the fields that the input omitted can pass a limit.
		again, err := Marshal(&first)
		if errors.Is(err, errDepth) || errors.Is(err, errValues) {
			return
		}
		if err := errors.Join(err, Unmarshal(again, &second)); err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(marshal(t, &second), again) {
			t.Errorf("%+v came back as %+v", first, second)
		}
	})
}

func BenchmarkCodec(b *testing.B) {
	m := message{header: header{1, 1 << 40}, TTL: time.Second, Item: item{"accounts/42", true}}
	data := marshal(b, &m)
	var enc Encoder[message]
	for name, step := range map[string]func() error{
		"encode": func() error { _, err := enc.Encode(&m); return err },
		"decode": func() error { return Unmarshal(data, &m) },
		"scan":   func() error { return scan(data) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := step(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
