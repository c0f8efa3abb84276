package link

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestABacklogKeepsItsOrderAndThinsOnlyWhatCancelsOut(t *testing.T) {
	const window = 8 * blockSize
	var b backlog[int64]
	var got, want []int64
	r, time := rand.New(rand.NewPCG(5, 6)), int64(0)
	for _, releasedIn100 := range []int{0, 50, 1, 100, 0} {
		for range 2*b.size + window {
			time++
			e := tagged[int64]{Tag{time, Opens}, time}
			if b.push(e); r.IntN(100) < releasedIn100 {
				e.Effect = Cancels
				b.push(e)
			} else {
				want = append(want, time)
			}
		}
		b.thin(window)
		queue := b.refill(make([]int64, window-100), window)
		got = append(got, queue[window-100:]...)
	}
	for b.size > 0 {
		got = append(got, b.refill(nil, window)...)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %d messages, want %d in order", len(got), len(want))
	}
}
