package sim

import "time"

// An event is something that happens to a process, and waits while that is paused,
// or else something that happens to the world.
type event struct {
	at     time.Duration
	serial uint64
	to     *process
	parcel *parcel
	fn     func()
}

// events is a priority queue. Events at one instant keep their order.
type events struct {
	heap   []event
	serial uint64
}

func (e *event) before(f *event) bool { return e.at < f.at || e.at == f.at && e.serial < f.serial }

// push and pop are written out because container/heap allocates for each event,
// and a million runs are mostly this.
func (q *events) push(e event) {
	q.serial++
	e.serial = q.serial
	q.heap = append(q.heap, e)
	i := len(q.heap) - 1
	for ; i > 0 && e.before(&q.heap[(i-1)/2]); i = (i - 1) / 2 {
		q.heap[i] = q.heap[(i-1)/2]
	}
	q.heap[i] = e
}

func (q *events) pop() event {
	first, n := q.heap[0], len(q.heap)-1
	last, i := q.heap[n], 0
	for child := 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && q.heap[child+1].before(&q.heap[child]) {
			child++
		}
		if !q.heap[child].before(&last) {
			break
		}
		q.heap[i] = q.heap[child]
	}
	q.heap[i] = last
	q.heap[n] = event{}
	q.heap = q.heap[:n]
	return first
}
