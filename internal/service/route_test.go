package service

import (
	"testing"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/cluster/link"
	"github.com/peerlock/peerlock/internal/service/control"
	"github.com/peerlock/peerlock/internal/service/message"
)

func TestOnlyASessionsOwnRequestCanBeCancelledOnItsLink(t *testing.T) {
	const self, other alg.Session = 1, 2
	own := alg.Request{Stamp: alg.Stamp{Time: 7, Session: self}}
	others := alg.Request{Stamp: alg.Stamp{Time: 7, Session: other}}
	about := func(kind alg.Kind, r alg.Request) message.Message {
		return message.Message{Algorithm: alg.Message{Kind: kind, Request: r}}
	}
	for name, c := range map[string]struct {
		m    message.Message
		want link.Tag
	}{
		"a request":         {about(alg.Ask, own), link.Tag{Key: 7, Effect: link.Opens}},
		"its release":       {about(alg.Release, own), link.Tag{Key: 7, Effect: link.Cancels}},
		"a yield between":   {about(alg.Yield, own), link.Tag{Key: 7}},
		"a probe between":   {message.Message{Control: &control.Message{Request: own}}, link.Tag{Key: 7}},
		"another's request": {about(alg.Grant, others), link.Tag{}},
	} {
		if got := linkTag(&c.m, self); got != c.want {
			t.Errorf("%s has the tag %+v, want %+v", name, got, c.want)
		}
	}
}
