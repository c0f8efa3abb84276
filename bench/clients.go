package main

import (
	"slices"
	"sync"
	"time"
)

const (
	churnEvery = time.Second / 10
	lockEvery  = time.Second / 200 // over all clients, so that only their number varies
)

func manyClients(c *cluster, n int) row {
	c.system.start(c, 5)
	// Those that join later are started now: an exec is no cost of peerlock's.
	events := int(c.pastEviction() / churnEvery)
	clients, spares := c.spawn(n), c.spawn((events+1)/2)
	c.usage(spares, false)
	blank := c.usage(clients, true)
	alone, membersAlone := c.idle(c.members), c.usage(c.members, true)

	c.connect(clients...)
	leavers := max(1, n/10)
	c.callers = clients[leavers:]
	pace := lockEvery * time.Duration(len(c.callers))
	job := Job{Callers: len(c.callers), Every: pace, Duration: c.ttl / 2, MayLose: true}
	c.drive(Job{Callers: job.Callers, Count: job.Callers, Keep: true}) // so that no lost lease goes unseen
	c.sleep(c.duration / 2)
	q := c.idle(slices.Concat(c.members, clients))
	perClient := func(total float64) float64 { return total / float64(n) }
	r := row{
		{colClientBytes, perClient(q.bytes - alone.bytes)},
		{"idle frames/s per client", perClient(q.frames - alone.frames)},
		{"member's idle CPU %", q.cpu},
		{colClientKB, perClient(most(c.usage(c.members, true), heap)-most(membersAlone, heap)) / 1e3},
		{"client's KB", perClient(sum(c.usage(clients, true), heap)-sum(blank, heap)) / 1e3},
	}
	r = append(r, c.drive(job).waits().prefixed("calm ")...)

	var joins Histogram
	var churn sync.WaitGroup
	defer c.profiled(c.members)()
	churn.Go(func() { c.churn(events, clients[:leavers], spares, &joins) })
	job.Duration = c.pastEviction()
	r = append(r, c.drive(job).waits().prefixed(churning)...)
	churn.Wait()
	lost := sum(c.usage(c.callers, false), losses)
	return append(r, cell{"join p50 ms", joins.quantile(0.5) / 1e6}, cell{colLost, lost})
}

// churn keeps the number of clients steady: one joins, one leaves, one joins, one
// dies. Each event starts on time, however long the last one takes.
func (c *cluster) churn(events int, leavers, spares []*process, joins *Histogram) {
	joined := make(chan *process, len(leavers)+len(spares))
	for _, p := range leavers {
		joined <- p
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	start := time.Now()
	for i := range events {
		c.sleep(time.Until(start.Add(time.Duration(i) * churnEvery)))
		wg.Go(func() {
			if i%2 == 0 {
				began := time.Now()
				c.connect(spares[i/2])
				joins.add(time.Since(began))
				joined <- spares[i/2]
				return
			}
			p := <-joined
			call[Tally](c, p, "Run", Job{Callers: 1, Count: 1, Keep: true})
			if i%4 == 1 {
				call[None](c, p, "Leave", None{})
			}
			p.kill()
		})
	}
}
