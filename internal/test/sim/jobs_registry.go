package sim

import (
	"errors"
	"strconv"
	"time"
)

var errJobStore = errors.New("the registry does not answer")

// storedJobs is one of the jobs' keys in the registry.
type storedJobs struct {
	value   []byte
	version string
}

// A jobStore is a member's way to the jobs' keys. It has the faults of the fleet's registry.
type jobStore struct{ proc *process }

// useJobStore has a new process of a fleet's member keep the jobs in the registry.
func (p *process) useJobStore() {
	if w := p.w; w.jobWorld.records == nil {
		w.jobWorld.records = make(map[string]storedJobs)
	}
	p.Service.UseJobStore(jobStore{p})
}

// call runs op at the registry, and then the answer that it returns, or else fail.
func (s jobStore) call(op func() (answer func()), fail func()) {
	p, w, f := s.proc, s.proc.w, s.proc.node.replica.Registry
	trip := func() time.Duration { return f.Latency/2 + w.upTo(f.Latency/2) }
	timeout, there, back := w.TTL, trip(), trip()
	if w.chance(f.Late) {
		there = timeout + w.upTo(timeout)
	}
	arrives := !f.Down && !p.node.replica.NoRegistry
	answered := arrives && there+back < timeout && !w.chance(f.Unanswered)
	if !answered {
		p.later(timeout, fail)
	}
	if arrives {
		w.After(there, func() {
			if answer := op(); answered {
				p.later(back, answer)
			}
		})
	}
}

func (s jobStore) Get(key string, done func(value []byte, version string, err error)) {
	s.call(func() func() {
		found := s.proc.w.jobWorld.records[key]
		return func() { done(found.value, found.version, nil) }
	}, func() { done(nil, "", errJobStore) })
}

func (s jobStore) Swap(key, version string, value []byte, done func(conflict bool, err error)) {
	s.call(func() func() {
		w := &s.proc.w.jobWorld
		conflict := w.records[key].version != version
		if !conflict {
			w.swaps++
			w.records[key] = storedJobs{value, strconv.Itoa(w.swaps)}
		}
		return func() { done(conflict, nil) }
	}, func() { done(false, errJobStore) })
}
