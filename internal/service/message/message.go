// Package message is the schema of all that the service sends, which the cluster carries as bytes.
//
// An encoded message is one byte, which says which part of the service it is for, and then that
// part's struct in msgpack. The rules of package wire hold here too: a struct may gain fields at
// its end, and a node ignores the parts and kinds that it does not know.
package message

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/service/control"
	"github.com/peerlock/peerlock/internal/service/deadlock"
	"github.com/peerlock/peerlock/internal/service/holdup"
	"github.com/peerlock/peerlock/internal/service/once"
	"github.com/peerlock/peerlock/internal/service/roles"
	"github.com/peerlock/peerlock/internal/service/shards"
)

//go:generate go run ../../base/codec/generate inView controlBody control.Holding control.Page algorithms.Token

// A Message is for one part of the service, whose field is set.
type Message struct {
	// These go over links.
	Algorithm alg.Message // of a lock algorithm or an election
	View      uint64      // in which that was sent
	Control   *control.Message
	Roles     *roles.Message
	Waits     *deadlock.Message
	Shards    *shards.Message

	Jobs   *once.Message  // in a datagram
	Holdup *holdup.Notice // in a member's pongs
}

// The first byte of an encoded message.
const (
	forAlgorithm byte = iota + 1
	forControl
	forRoles
	forWaits
	forJobs
	forHoldup
	forShards
)

// The bodies of the messages that locks take have generated coders.
type (
	inView struct {
		View    uint64
		Message alg.Message
	}
	controlBody control.Message
)

// usualSize is room for a message about a lock, but for its name.
const usualSize = 48

// Encode returns m as it is sent.
func Encode(m Message) []byte {
	data, err := encode(&m)
	if err != nil {
		panic(err) // the limits on names and lists keep every message encodable
	}
	return data
}

func encode(m *Message) ([]byte, error) {
	begin := func(part byte, name string) []byte { return append(make([]byte, 0, usualSize+len(name)), part) }
	switch {
	case m.Control != nil && m.Control.Listing != nil:
		return (*controlBody)(m.Control).AppendMsgpack(append(make([]byte, 0, control.PageSize*9/8), forControl))
	case m.Control != nil:
		return (*controlBody)(m.Control).AppendMsgpack(begin(forControl, m.Control.Name))
	case m.Roles != nil:
		return codec.Append([]byte{forRoles}, m.Roles)
	case m.Waits != nil:
		return codec.Append([]byte{forWaits}, m.Waits)
	case m.Shards != nil:
		return codec.Append([]byte{forShards}, m.Shards)
	case m.Jobs != nil:
		return codec.Append([]byte{forJobs}, m.Jobs)
	case m.Holdup != nil:
		return codec.Append([]byte{forHoldup}, m.Holdup)
	}
	body := inView{m.View, m.Algorithm}
	return body.AppendMsgpack(begin(forAlgorithm, m.Algorithm.Name))
}

// Decode undoes [Encode]. It does not trust data, and returns the zero Message, which is for no
// part, if it can't read it.
func Decode(data []byte) (m Message) {
	if len(data) == 0 {
		return m
	}
	switch body := data[1:]; data[0] {
	case forAlgorithm:
		var v inView // read without package codec, which would move it to the heap
		if v.ReadMsgpack(body) == nil {
			m.View, m.Algorithm = v.View, v.Message
		}
	case forControl:
		m.Control = (*control.Message)(decode[controlBody](body))
	case forRoles:
		m.Roles = decode[roles.Message](body)
	case forWaits:
		m.Waits = decode[deadlock.Message](body)
	case forShards:
		m.Shards = decode[shards.Message](body)
	case forJobs:
		m.Jobs = decode[once.Message](body)
	case forHoldup:
		m.Holdup = decode[holdup.Notice](body)
	}
	return m
}

func decode[T any](body []byte) *T {
	v := new(T)
	if codec.Unmarshal(body, v) != nil {
		return nil
	}
	return v
}
