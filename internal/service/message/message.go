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
)

//go:generate go run -tags codecgen.exec ./generate

// A Message is for one part of the service, whose field is set.
type Message struct {
	// These go over links.
	Algorithm alg.Message // of a lock algorithm or an election
	View      uint64      // in which that was sent
	Control   *control.Message
	Roles     *roles.Message
	Waits     *deadlock.Message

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
)

// Flat is an algorithm's message as it is sent.
//
// A lock takes up to nine of these, and reflection on them was the largest cost under
// load. So this struct alone has a generated coder: run go generate after changing it.
// It is flat because the generator leaves other packages' structs to reflection.
type Flat struct {
	View uint64
	Kind alg.Kind

	Name        string
	Time        int64
	Session     alg.Session
	Shared, Try bool

	Token      *alg.Token
	Candidates []int
}

// Encode returns m as it is sent.
func Encode(m Message) []byte {
	switch {
	case m.Control != nil:
		return encode(forControl, m.Control)
	case m.Roles != nil:
		return encode(forRoles, m.Roles)
	case m.Waits != nil:
		return encode(forWaits, m.Waits)
	case m.Jobs != nil:
		return encode(forJobs, m.Jobs)
	case m.Holdup != nil:
		return encode(forHoldup, m.Holdup)
	}
	a := &m.Algorithm
	return encode(forAlgorithm, &Flat{
		View: m.View, Kind: a.Kind, Name: a.Name, Time: a.Stamp.Time, Session: a.Stamp.Session,
		Shared: a.Shared, Try: a.Try, Token: a.Token, Candidates: a.Candidates,
	})
}

func encode[T any](part byte, body *T) []byte {
	data, err := codec.MarshalAfter(part, body)
	if err != nil {
		panic(err) // the limits on names and lists keep every message encodable
	}
	return data
}

// Decode undoes [Encode]. It does not trust data, and returns the zero Message, which is for no
// part, if it can't read it.
func Decode(data []byte) (m Message) {
	if len(data) == 0 {
		return m
	}
	switch body := data[1:]; data[0] {
	case forAlgorithm:
		if f := decode[Flat](body); f != nil {
			stamp := alg.Stamp{Time: f.Time, Session: f.Session}
			m.View, m.Algorithm = f.View, alg.Message{
				Kind: f.Kind, Request: alg.Request{Name: f.Name, Stamp: stamp, Shared: f.Shared, Try: f.Try},
				Token: f.Token, Candidates: f.Candidates,
			}
		}
	case forControl:
		m.Control = decode[control.Message](body)
	case forRoles:
		m.Roles = decode[roles.Message](body)
	case forWaits:
		m.Waits = decode[deadlock.Message](body)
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
