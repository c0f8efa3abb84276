// Package codectest holds a generated coder to what reflection does.
package codectest

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/peerlock/peerlock/internal/base/codec"
)

// Check checks the coder of T on random values. R must be declared as `type R T`, so that it has T's
// fields and not its methods. The encodings also seed a fuzz test of the two decoders.
func Check[T, R any](f *testing.F) {
	if _, ok := any(new(T)).(codec.Generated); !ok {
		f.Fatalf("%T has no generated coder", new(T))
	}
	plain := func(v *T) *R { return reflect.ValueOf(v).Convert(reflect.TypeFor[*R]()).Interface().(*R) }
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 500 {
		var v, back T
		fill(random, reflect.ValueOf(&v).Elem())
		want, wantErr := codec.Marshal(plain(&v))
		got, err := codec.Marshal(&v)
		if err != nil || wantErr != nil || !bytes.Equal(got, want) {
			f.Fatalf("run go generate ./internal/...: a %T is\n%x (%v), and by reflection\n%x (%v)",
				v, got, err, want, wantErr)
		}
		err = codec.Unmarshal(got, &back)
		clear(got)
		if err != nil || !reflect.DeepEqual(back, v) {
			f.Fatalf("run go generate ./internal/...: %+v comes back as %+v (%v)", v, back, err)
		}
		if i < 10 {
			f.Add(want)
		}
	}
	// Reflection takes more, such as a number for a truth value, which no release sends.
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, want T
		if codec.Unmarshal(data, &got) != nil {
			return
		}
		if err := codec.Unmarshal(data, plain(&want)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v; by reflection, %+v (%v)", got, want, err)
		}
	})
}

// fill gives v a value whose numbers and lengths are often at the edge of one of msgpack's forms.
func fill(random *rand.Rand, v reflect.Value) {
	pick := func(from ...int) int { return from[random.IntN(len(from))] }
	number := uint64(1)<<random.IntN(65) + uint64(pick(-1, 0, 1))
	if random.IntN(2) == 0 {
		number = -number
	}
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for i := range v.NumField() {
			fill(random, v.Field(i))
		}
	case random.IntN(3) == 0: // it stays zero
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(random, v.Elem())
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		v.SetBytes(bytes.Repeat([]byte{byte(number)}, pick(0, 1, 40, 255, 256, 2000)))
	case kind == reflect.Slice:
		n := pick(0, 1, 1, 1, 2, 2, 2, 15, 16)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range min(n, 3) {
			fill(random, v.Index(i))
		}
	case kind == reflect.String:
		v.SetString(strings.Repeat("x", pick(1, 31, 32, 255, 256)))
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(number))
	case v.CanUint():
		v.SetUint(number)
	}
}
