package wire

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/cluster/wire/generic"
)

//go:generate go run -tags codecgen.exec ./generate

// A Message is one of an algorithm, with the view in which it was sent.
//
// A lock takes up to nine of these, and reflection on them was the largest cost under
// load. So this struct alone has a generated coder: run go generate after changing it.
// It is flat because the generator leaves other packages' structs to reflection.
type Message struct {
	View uint64
	Kind alg.Kind

	Name        string
	Time        int64
	Session     alg.Session
	Shared, Try bool

	Token      *alg.Token
	Candidates []int
	Holding    *alg.Holding
	Report     *alg.Report

	Directory *generic.Directory
}

// NewMessage returns m as it is sent in a view.
func NewMessage(view uint64, m alg.Message) Message {
	return Message{view, m.Kind, m.Name, m.Stamp.Time, m.Stamp.Session, m.Shared, m.Try, m.Token, m.Candidates, m.Holding, m.Report, nil}
}

// Body returns what NewMessage was given.
func (m *Message) Body() alg.Message {
	request := alg.Request{Name: m.Name, Stamp: alg.Stamp{Time: m.Time, Session: m.Session}, Shared: m.Shared, Try: m.Try}
	return alg.Message{Kind: m.Kind, Request: request, Token: m.Token, Candidates: m.Candidates, Holding: m.Holding, Report: m.Report}
}
