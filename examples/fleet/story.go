package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	size  = 6
	dwell = time.Second // of steady work after each step
)

// play takes the fleet through a day's events. Only one of them may cost a survivor its locks: the
// death of two replicas at once, if they ran two of the three members.
func (f *fleet) play() error {
	var leader *process
	steps := []struct {
		title   string
		mayLose bool
		do      func() error
	}{
		{"Start one", false, func() error { return f.grow(1) }},
		{"Scale out", false, func() error { return f.grow(size - 1) }},
		{"Replace each in turn", false, f.roll},
		{fmt.Sprint("Registry down for ", outage), false, f.takeRegistryDown},
		{"Kill the leader", false, func() error { f.kill(leader); return nil }},
		{"Kill the oldest two", true, func() error { f.kill(f.live[:2]...); return nil }},
		{"Scale to two", false, func() error { f.stop(f.live[2:]...); return nil }},
		{"Kill one of the two", false, func() error { f.kill(f.live[0]); return nil }},
	}
	fmt.Printf("The registry is %s. The TTL is %v, and the registry lease %v.\n\n", f.dir, ttl, lease)
	const row = "%-22v%9v%8v%12v%15v  %-16v%v\n"
	fmt.Printf(row, "Step", "Replicas", "Writes", "Locks lost", "Longest stall", "Shards of each", "Leader")
	var total figures
	for _, step := range steps {
		if err := step.do(); err != nil {
			return err
		}
		var err error
		for _, pause := range []time.Duration{0, dwell} {
			if leader, err = f.awaitWork(time.Now().Add(pause)); err != nil {
				return fmt.Errorf("%s: %w", step.title, err)
			}
		}
		got, err := f.books.audit()
		fmt.Printf(row, step.title, len(f.live), got.writes, got.lost, got.stall.Round(time.Millisecond),
			strings.Trim(fmt.Sprint(f.books.shares(f.live)), "[]"), *leader.id.Load())
		if err != nil {
			return err
		}
		if got.lost > 0 && !step.mayLose {
			return fmt.Errorf("%s: %d locks were lost by replicas that did not fail", step.title, got.lost)
		}
		total = figures{total.writes + got.writes, total.lost + got.lost, max(total.stall, got.stall)}
	}
	if f.stop(f.live...); f.ctx.Err() != nil {
		return context.Cause(f.ctx)
	}
	fmt.Printf("\nAudit: %d replicas made %d fenced writes, and no update was lost. Locks lost: %d. "+
		"Longest stall: %v.\n",
		len(f.all), total.writes, total.lost, total.stall.Round(time.Millisecond))
	return nil
}

func (f *fleet) grow(by int) error {
	for range by {
		if err := f.start(); err != nil {
			return err
		}
	}
	return nil
}

// roll stops each replica once its replacement is at work.
func (f *fleet) roll() error {
	for _, old := range f.live {
		if err := f.grow(1); err != nil {
			return err
		}
		if _, err := f.awaitWork(time.Now()); err != nil {
			return err
		}
		f.stop(old)
	}
	return nil
}

// awaitWork waits until every replica has done work since then, a live one leads, and the shares are even.
func (f *fleet) awaitWork(since time.Time) (leader *process, err error) {
	for {
		leader = f.books.atWork(since, f.live)
		shares := f.books.shares(f.live)
		even := slices.Max(shares)-slices.Min(shares) <= 1
		if even && slices.Contains(f.live, leader) && leader.id.Load() != nil {
			return leader, nil
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-f.ctx.Done():
			return nil, fmt.Errorf("waiting for each replica to do its share and one to lead: %w", context.Cause(f.ctx))
		}
	}
}
