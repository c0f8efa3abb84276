package main

import (
	"math"
	"sync/atomic"
	"time"
)

const bucketsPerDoubling = 64

// A Histogram counts durations to about 1%, without allocating.
type Histogram struct {
	Counts  [42 * bucketsPerDoubling]int64 // up to an hour
	Longest int64
}

// add is safe for concurrent use.
func (h *Histogram) add(d time.Duration) {
	bucket := int(math.Log2(float64(max(d, 1))) * bucketsPerDoubling)
	atomic.AddInt64(&h.Counts[min(bucket, len(h.Counts)-1)], 1)
	raise(&h.Longest, int64(d))
}

func (h *Histogram) merge(other *Histogram) {
	for i, n := range other.Counts {
		h.Counts[i] += n
	}
	h.Longest = max(h.Longest, other.Longest)
}

// quantile returns nanoseconds, or NaN if nothing was counted.
func (h *Histogram) quantile(q float64) float64 {
	rank := q * sum(h.Counts[:], func(n int64) float64 { return float64(n) })
	for i, n := range h.Counts {
		rank -= float64(n)
		if n > 0 && rank <= 0 {
			return min(math.Exp2((float64(i)+0.5)/bucketsPerDoubling), float64(h.Longest))
		}
	}
	return math.NaN()
}

// raise atomically makes *p at least v.
func raise(p *int64, v int64) {
	for old := atomic.LoadInt64(p); v > old && !atomic.CompareAndSwapInt64(p, old, v); {
		old = atomic.LoadInt64(p)
	}
}

func sum[T any](items []T, value func(T) float64) (total float64) {
	for _, item := range items {
		total += value(item)
	}
	return total
}
