package algorithms

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestNamesOfVisitsAllThatStayWhileOthersComeAndGo(t *testing.T) {
	for seed := range uint64(100) {
		var qs Queues
		r, unseen := rand.New(rand.NewPCG(seed, 0)), make(map[string]bool)
		request := func(i int) Request { return Request{Name: fmt.Sprint(i), Stamp: Stamp{int64(i), 7}} }
		for i := range 20 {
			qs.Append(request(i))
			unseen[request(i).Name] = true
		}
		next := qs.NamesOf(7, func(name string) { delete(unseen, name) })
		for i := 20; next(); i++ {
			gone := request(r.IntN(i))
			qs.Remove(gone)
			delete(unseen, gone.Name)
			qs.Append(request(i))
		}
		if len(unseen) > 0 {
			t.Fatalf("seed %d: it missed %v", seed, unseen)
		}
	}
}
