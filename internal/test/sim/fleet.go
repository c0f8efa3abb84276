package sim

import (
	"slices"
	"time"
)

// maxReplicas keeps a fleet's run about as cheap as any other.
const maxReplicas = 5

// A fleetRun is an exploration of stateless replicas.
type fleetRun struct {
	*exploration
	fleet *Fleet
}

// exploreFleet is Explore under a registry.
func exploreFleet(cfg Config) *World {
	f := NewFleet(cfg)
	x := fleetRun{&exploration{World: f.World, clients: true, rough: true, busy: true}, f}
	x.logf("seed %d: replicas, %+v", cfg.Seed, x.Settings)
	x.drawWorkload()
	for range pick(x.World, 1, 2, 3, 3, 4) {
		x.launch(nil)
	}
	switch kind := x.rand.IntN(8); {
	case kind < 2:
		x.deploy()
	case kind < 3:
		x.goBack()
	default:
		x.fleetStorm()
	}
	f.Registry = Registry{Latency: min(f.Latency, 20*time.Millisecond), Reads: f.Reads, Writes: f.Writes, records: f.records}
	for _, r := range f.Replicas {
		r.NoRegistry = false
	}
	if len(x.staying()) == 0 {
		x.employ(f.Launch().Client)
	}
	x.recover()
	x.finish()
	return x.World
}

// staying returns the replicas that have not been told to close.
func (x fleetRun) staying() []*Replica {
	return slices.DeleteFunc(slices.Clone(x.fleet.Replicas), func(r *Replica) bool { return r.Client.proc == nil || r.closing })
}

func (x fleetRun) launch(*Replica) {
	if len(x.fleet.Replicas) < maxReplicas {
		x.employ(x.fleet.Launch().Client)
	}
}

// close checks that a replica which is never paused leaves in time.
func (x fleetRun) close(r *Replica) {
	r.Close()
	x.After(3*x.TTL+x.fleet.Lease, func() {
		if !r.gone && r.pausedUntil == 0 {
			x.failf("%s is still closing", r.self.ID)
		}
	})
}

func (x fleetRun) outageOfRegistry(d time.Duration) {
	x.logf("the registry is down for %v", d)
	x.fleet.Down = true
	x.After(d, func() { x.fleet.Down = false })
}

// deploy checks promise 4: no lock is lost to replicas that come and go, or to a registry
// that is poor, and only a replica that fails loses its own.
func (x fleetRun) deploy() {
	w, f := x.World, x.fleet
	w.Jitter = pick(w, 0, 10*time.Millisecond)
	var victim *Replica
	w.mayLose = func(n *Node) bool { return n.replica == victim }
	w.Settle()
	for range 1 + w.rand.IntN(8) {
		if staying := x.staying(); len(staying) > 1 && w.chance(0.5) {
			x.close(pick(w, staying...))
		} else {
			x.launch(nil)
		}
		w.Run(w.upTo(pick(w, 0, w.TTL/64, w.TTL/8)))
	}
	if w.Settle(); w.err != nil {
		return
	}
	w.Run(w.TTL / 4) // for every lease to be renewed by all
	switch r := pick(w, f.Replicas...); w.rand.IntN(4) {
	case 0:
		x.outageOfRegistry(f.Lease / 2)
	case 1:
		f.Unanswered = 0.02
	default:
		if victim = r; len(f.Replicas) >= 3 {
			pick(w, (*Replica).Kill, x.freeze, x.separate, x.cutOff)(r)
		}
	}
	w.Run(f.Lease/2 + w.upTo(f.Lease))
}

// goBack empties the registry or restores it, while new replicas start. Every promise
// must hold, since the old ones reach it.
func (x fleetRun) goBack() {
	w, f := x.World, x.fleet
	var backup Backup
	emptied := w.chance(0.4)
	if w.Settle(); !emptied {
		for _, r := range x.staying() {
			x.close(r)
		}
		w.Run(w.upTo(pick(w, w.TTL/32, w.TTL)))
		backup = f.Backup()
		x.launch(nil)
		x.launch(nil)
		w.Settle()
	}
	w.Run(w.upTo(w.TTL))
	f.Restore(backup)
	for _, r := range x.staying() {
		if emptied && w.chance(0.5) {
			r.Kill()
		}
	}
	old := slices.Clone(f.Replicas)
	if x.launch(nil); w.chance(0.5) {
		f.Separate(old...)
	}
	w.Run(w.upTo(2 * f.Lease))
}

// fleetStorm overlaps faults of a few kinds, at rates that the seed picks too.
func (x fleetRun) fleetStorm() {
	w, f := x.World, x.fleet
	w.Jitter, w.Loss = pick(w, 0, 2*time.Millisecond, 50*time.Millisecond), pick(w, 0, 0, 0.02, 0.2)
	w.gathering, w.dawdling = pick(w, 0, 0.3), pick(w, 0, 0, time.Millisecond)
	f.Latency = pick(w, time.Millisecond, 20*time.Millisecond, f.Lease/32)
	f.Unanswered, f.Late = pick(w, 0, 0, 0.03, 0.2), pick(w, 0, 0, 0.03)
	if w.chance(0.85) { // or else they strike the founding too
		w.Until(w.Wait+2*w.TTL, func() bool { return w.Grants > 0 })
	}
	all := func(fault func(*Replica)) func(*Replica) {
		return func(*Replica) {
			for _, r := range x.staying() {
				fault(r)
			}
			x.launch(nil)
		}
	}
	kinds := []func(*Replica){
		x.close, x.close, (*Replica).Kill, all(x.close), all((*Replica).Kill), all(x.cutOff), x.freeze, x.separate, x.cutOff, x.cutRegistry,
		func(*Replica) { x.outageOfRegistry(x.spell()) },
		func(r *Replica) { x.evict(r.Client) },
	}
	w.rand.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
	kinds = append(kinds[:1+w.rand.IntN(pick(w, 3, len(kinds)))], x.launch)
	gap := w.TTL / pick[time.Duration](w, 1, 2, 4)
	for end := w.now + x.stormLength(); w.now < end && w.err == nil; w.Run(w.upTo(gap)) {
		if len(f.Replicas) == 0 {
			x.launch(nil)
		}
		pick(w, kinds...)(pick(w, f.Replicas...))
	}
}

// spell returns how long a fault lasts: an instant, or about as long as the registry's lease.
func (x fleetRun) spell() time.Duration {
	return pick(x.World, x.outage(), x.fleet.Lease*3/4+x.upTo(x.fleet.Lease/2))
}

func (x fleetRun) freeze(r *Replica) { r.Pause(x.spell()) }

func (x fleetRun) separate(r *Replica) {
	x.fleet.Separate(r)
	x.After(x.spell(), x.Heal)
}

func (x fleetRun) cutRegistry(r *Replica) {
	x.logf("%s loses the registry", r.self.ID)
	r.NoRegistry = true
	x.After(x.spell(), func() { r.NoRegistry = false })
}

func (x fleetRun) cutOff(r *Replica) {
	x.separate(r)
	x.cutRegistry(r)
}
