// Package codec turns structs into msgpack and back.
//
// A struct is an array of its exported fields, in order, so a format may only
// ever append fields: a reader skips those it doesn't know, and leaves those it
// doesn't get at zero. An embedded struct needs a name in a codec tag, or its
// fields are spliced into its parent's and it can never grow.
package codec

import (
	"bytes"
	"fmt"
	"slices"
	"sync"

	msgpack "github.com/hashicorp/go-msgpack/v2/codec"
)

// handle is shared because it caches what reflection has learnt of each type.
var handle = func() *msgpack.MsgpackHandle {
	h := new(msgpack.MsgpackHandle)
	h.StructToArray = true
	h.PositiveIntUnsigned = true
	h.WriteExt = true        // tells strings from bytes; scan still refuses extensions
	h.MaxInitLen = maxValues // scan has checked every length, so slices needn't grow by steps
	return h
}()

// An Encoder encodes values of type T into a buffer that it reuses. The zero
// value is ready. It is not safe for concurrent use.
type Encoder[T any] struct{ encoder }

type encoder struct {
	enc *msgpack.Encoder
	buf []byte
}

// Encode returns the encoding of v, valid until the next call. It refuses a
// value that Unmarshal would, so nothing unreadable is ever sent or stored.
func (e *Encoder[T]) Encode(v *T) ([]byte, error) { return encode(&e.encoder, v) }

func encode[T any](e *encoder, v *T) ([]byte, error) {
	if e.enc == nil {
		e.enc = msgpack.NewEncoderBytes(&e.buf, handle)
	}
	e.enc.ResetBytes(&e.buf)
	err := e.enc.Encode(v)
	if err == nil {
		err = scan(e.buf)
	}
	if err != nil {
		return nil, fmt.Errorf("encode %T: %w", v, err)
	}
	return e.buf, nil
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// Marshal returns the encoding of v in a buffer of its own.
func Marshal[T any](v *T) ([]byte, error) {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	data, err := encode(e, v)
	return bytes.Clone(data), err
}

// MarshalAfter is Marshal, with one byte before the encoding.
func MarshalAfter[T any](first byte, v *T) ([]byte, error) {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	data, err := encode(e, v)
	return slices.Concat([]byte{first}, data), err
}

var decoders = sync.Pool{New: func() any { return msgpack.NewDecoderBytes(nil, handle) }}

// Unmarshal sets *v to the value in data, which is not trusted, and with which *v then
// shares no memory. On an error *v is zero.
func Unmarshal[T any](data []byte, v *T) error {
	var zero T
	*v = zero
	err := scan(data)
	if err == nil {
		dec := decoders.Get().(*msgpack.Decoder)
		defer decoders.Put(dec)
		dec.ResetBytes(data)
		err = dec.Decode(v)
	}
	if err != nil {
		*v = zero
		return fmt.Errorf("decode %T: %w", v, err)
	}
	return nil
}
