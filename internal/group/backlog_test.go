package group

import (
	"math/rand/v2"
	"slices"
	"testing"

	alg "github.com/peerlock/peerlock/algorithms"
)

func TestABacklogKeepsItsOrderAndThinsOnlyWhatCancelsOut(t *testing.T) {
	const window = 8 * packetSize
	var b backlog
	var got, want []Entry
	r, time := rand.New(rand.NewPCG(5, 6)), int64(0)
	for _, releasedIn100 := range []int{0, 50, 1, 100, 0} {
		for range 2*b.size + window {
			time++
			e := Entry{Message: alg.Message{Kind: alg.Ask, Request: alg.Request{Stamp: alg.Stamp{Time: time}}}}
			if b.push(e); r.IntN(100) < releasedIn100 {
				e.Kind = alg.Release
				b.push(e)
			} else {
				want = append(want, e)
			}
		}
		b.thin(window)
		queue := b.refill(make([]Entry, window-100), window)
		got = append(got, queue[window-100:]...)
	}
	for b.size > 0 {
		got = append(got, b.refill(nil, window)...)
	}
	if !slices.EqualFunc(got, want, func(a, b Entry) bool { return a.Kind == b.Kind && a.Stamp == b.Stamp }) {
		t.Errorf("got %d messages, want %d in order", len(got), len(want))
	}
}
