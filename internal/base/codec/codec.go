// Package codec turns structs into msgpack and back.
//
// A struct is an array of its exported fields, in order, so a format may only
// ever append fields: a reader skips those it doesn't know, and leaves those it
// doesn't get at zero. An embedded struct needs a name in a codec tag, or its
// fields are spliced into its parent's and it can never grow.
//
// Most types are coded by go-msgpack's reflection. Views, jobs and a lock's frames have a [Generated]
// coder of the same bytes, which takes a fraction of the time.
package codec

import (
	"fmt"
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

// Generated is a struct's coder, as command generate writes it. This package uses it where there is one.
type Generated interface {
	// AppendMsgpack is [Append].
	AppendMsgpack(buf []byte) ([]byte, error)
	// ReadMsgpack is [Unmarshal] for a struct that is zero. After an error, that may be partly set.
	ReadMsgpack(data []byte) error
}

// An Encoder encodes values of type T into a buffer that it reuses. The zero
// value is ready. It is not safe for concurrent use.
type Encoder[T any] struct{ buf []byte }

// Encode returns the encoding of v, valid until the next call.
func (e *Encoder[T]) Encode(v *T) ([]byte, error) {
	data, err := Append(e.buf[:0], v)
	e.buf = data
	return data, err
}

// Marshal returns the encoding of v in a buffer of its own.
func Marshal[T any](v *T) ([]byte, error) { return Append(nil, v) }

// Append appends the encoding of v to buf. It refuses a value that Unmarshal would, so nothing
// unreadable is ever sent or stored.
func Append[T any](buf []byte, v *T) (data []byte, err error) {
	if coder, ok := any(v).(Generated); ok && v != nil {
		data, err = coder.AppendMsgpack(buf)
	} else {
		data, err = encode(buf, v)
	}
	if err != nil {
		return buf, fmt.Errorf("encode %T: %w", v, err)
	}
	return data, nil
}

// Unmarshal sets *v to the value in data, which is not trusted, and with which *v then
// shares no memory. On an error *v is zero.
func Unmarshal[T any](data []byte, v *T) (err error) {
	var zero T
	*v = zero
	if coder, ok := any(v).(Generated); ok {
		err = coder.ReadMsgpack(data)
	} else if err = scan(data); err == nil {
		err = decode(data, v)
	}
	if err != nil {
		*v = zero
		return fmt.Errorf("decode %T: %w", v, err)
	}
	return nil
}

// An encoder is go-msgpack's, which can only fill a buffer from its start.
type encoder struct {
	*msgpack.Encoder
	scratch []byte
}

var (
	encoders = sync.Pool{New: func() any {
		e := new(encoder)
		e.Encoder = msgpack.NewEncoderBytes(&e.scratch, handle)
		return e
	}}
	decoders = sync.Pool{New: func() any { return msgpack.NewDecoderBytes(nil, handle) }}
)

// encode appends v by reflection.
func encode[T any](buf []byte, v *T) ([]byte, error) {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	e.ResetBytes(&e.scratch)
	if err := e.Encode(v); err != nil {
		return nil, err
	}
	return append(buf, e.scratch...), scan(e.scratch)
}

// decode reads by reflection what has passed scan.
func decode[T any](data []byte, v *T) error {
	d := decoders.Get().(*msgpack.Decoder)
	defer decoders.Put(d)
	d.ResetBytes(data)
	return d.Decode(v)
}
