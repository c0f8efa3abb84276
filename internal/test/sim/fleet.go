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

	standing float64 // the chance that a replica is inside Lead
	inPlace  float64 // and that it starts on a machine that has been used before
}

// exploreFleet is Explore under a registry.
func exploreFleet(cfg Config) *World {
	f := NewFleet(cfg)
	x := &fleetRun{exploration: &exploration{World: f.World, clients: true, rough: true, busy: true}, fleet: f}
	x.logf("seed %d: replicas, %+v", cfg.Seed, x.Settings)
	x.drawWorkload()
	x.standing, x.inPlace, f.Grace = pick(x.World, 0, 0.5, 1), pick(x.World, 0, 0, 0.5), pick(x.World, 0, f.Lease)
	for range pick(x.World, 1, 2, 2, 3, 3, 4) {
		x.launch(nil)
	}
	pick(x.World, x.deploy, x.deploy, x.goBack, x.copyRegistry, x.failOver, x.failOver, x.endUnderWrongClocks,
		x.fleetStorm, x.fleetStorm, x.fleetStorm, x.fleetStorm)()
	*f.Registry = Registry{Latency: min(f.Latency, 20*time.Millisecond), stored: f.stored}
	for _, r := range f.Replicas {
		r.NoRegistry = false
	}
	if len(x.staying()) == 0 {
		x.employReplica(f.Launch())
	}
	x.recover()
	x.finish()
	return x.World
}

// staying returns the replicas that have not been told to close.
func (x *fleetRun) staying() []*Replica {
	return slices.DeleteFunc(slices.Clone(x.fleet.Replicas), func(r *Replica) bool { return r.closing })
}

func (x *fleetRun) launch(*Replica) {
	switch f := x.fleet; {
	case len(f.Replicas) >= maxReplicas:
	case len(x.Nodes) > 0 && x.chance(x.inPlace):
		x.employReplica(f.LaunchOn(pick(x.World, x.Nodes...).replica.self.Machine))
	default:
		x.employReplica(f.Launch())
	}
}

func (x *fleetRun) employReplica(r *Replica) {
	x.employ(r.Client)
	if x.chance(x.standing) {
		x.campaign(r.Client)
	}
}

// close checks that a replica which is never paused leaves in time.
func (x *fleetRun) close(r *Replica) {
	r.Close()
	x.After(3*x.TTL+x.fleet.Lease, func() {
		if !r.gone && r.pausedUntil == 0 {
			x.failf("%s is still closing", r.self.ID)
		}
	})
}

func (x *fleetRun) outageOfRegistry(d time.Duration) {
	x.logf("the registry is down for %v", d)
	x.fleet.Down = true
	x.After(d, func() { x.fleet.Down = false })
}

// deploy checks promise 4: no lock is lost to replicas that come, go or die one at a time, to new waits, or to
// a registry that is poor, is away or loses writes. Only a replica that fails loses its own.
func (x *fleetRun) deploy() {
	w, f := x.World, x.fleet
	w.Jitter = pick(w, 0, 10*time.Millisecond)
	var victim *Replica
	w.mayLose = func(n *Node) bool { return n.replica == victim }
	w.Settle()
	outage := max(f.Grace, f.Lease/2)
	f.Lease, f.Grace = pick(w, f.Lease, f.Lease*3/2), pick(w, f.Grace, f.Grace, f.Lease)
	killing := w.chance(0.3)
	for range 1 + w.rand.IntN(8) {
		staying := x.staying()
		switch {
		case len(staying) == 1 || w.chance(0.5):
			x.launch(nil)
		case killing:
			w.demand("the replicas to be ready", w.TTL, x.whole)
			pick(w, staying...).Kill()
			w.Run(w.TTL / 8) // a volunteer that dies may still be added
		default:
			x.close(pick(w, staying...))
		}
		w.Run(w.upTo(pick(w, 0, w.TTL/64, w.TTL/8)))
	}
	w.Settle()
	if w.err != nil || killing { // the dead are backers for a lease
		return
	}
	w.Run(w.TTL / 4) // for every lease to be renewed by all
	switch r := pick(w, f.Replicas...); w.rand.IntN(4) {
	case 0:
		backup := f.Backup()
		w.Run(w.upTo(f.Lease / 3))
		x.outageOfRegistry(outage)
		x.After(outage/2, func() { f.Restore(backup) })
		w.Run(outage)
	case 1:
		f.Unanswered = 0.02
	default:
		victim = r
		if len(f.Replicas) >= 3 {
			pick(w, (*Replica).Kill, (*Replica).Crash, x.freeze, x.separate, x.cutOff, x.cutRegistry)(r)
		} else if len(f.Replicas) == 2 {
			pick(w, (*Replica).Kill, (*Replica).Crash, x.cutOff, x.cutRegistry)(r)
		}
	}
	w.Run(w.TTL + w.upTo(f.Lease))
}

// whole reports whether the replicas are ready, and the members are all alive and as many as they should be.
func (x *fleetRun) whole() bool {
	voters := 0
	for _, r := range x.fleet.Replicas {
		if !r.Ready() {
			return false
		}
		if r.Votes() && r.Member.proc.View().Confirmed() && r.facts.Member.Down == 0 {
			voters++
		}
	}
	return voters == len(x.view.Members) && voters == min(len(x.fleet.Replicas), 3)
}

// goBack empties the registry or restores it, while new replicas start. Every promise must hold, since the old
// ones reach it.
func (x *fleetRun) goBack() {
	w, f := x.World, x.fleet
	var backup Backup
	emptied, old := w.chance(0.3), x.staying()
	w.Settle()
	if !emptied {
		if w.chance(0.5) { // or else the backup is of the same generation
			x.launch(nil)
			w.Settle()
		}
		for _, r := range old {
			x.close(r)
		}
		w.Run(w.upTo(pick(w, 0, w.TTL/32, w.TTL)))
		backup = f.Backup()
		x.launch(nil)
		x.launch(nil)
		w.Until(4*w.TTL, func() bool { return len(f.Replicas) == len(x.staying()) })
		if len(f.Replicas) == 0 {
			x.launch(nil)
		}
		w.Settle()
	}
	w.Run(w.upTo(w.TTL))
	f.Restore(backup)
	if emptied && w.chance(0.5) {
		for _, r := range x.staying() {
			if w.chance(0.5) {
				r.Kill()
			}
		}
	} else {
		w.mayLose = func(*Node) bool { return false }
	}
	old = slices.Clone(f.Replicas)
	x.launch(nil)
	if w.chance(0.5) {
		f.Separate(old...)
	}
	w.Run(w.upTo(f.Lease + w.TTL))
}

// copyRegistry starts replicas on a copy, which must stay out while the cluster is deployed. Then either they
// go, or the cluster does and they take over.
func (x *fleetRun) copyRegistry() {
	w, f := x.World, x.fleet
	w.Settle()
	w.mayLose = func(*Node) bool { return false }
	original, copied := f.Registry, f.Copy()
	on := func(g *Registry) []*Replica {
		return slices.DeleteFunc(x.staying(), func(r *Replica) bool { return r.Registry != g })
	}
	f.Registry = copied
	x.launch(nil)
	for range w.rand.IntN(6) {
		w.Run(f.Lease/4 + w.upTo(f.Lease/2))
		f.Registry = pick(w, original, original, copied)
		if old := on(original); len(old) > 1 && w.chance(0.6) {
			x.close(old[0])
		} else {
			x.launch(nil)
		}
	}
	w.Run(w.upTo(f.Lease + f.Grace + 2*w.TTL))
	for _, r := range on(copied) {
		if r.follows != 0 {
			w.failf("%s has joined from a copy", r.self.ID)
		}
	}
	f.Registry = pick(w, original, copied)
	for _, r := range slices.Clone(f.Replicas) {
		if r.Registry != f.Registry {
			pick(w, x.close, (*Replica).Kill)(r)
		}
	}
	w.mayLose = nil
	w.Until(4*w.TTL, func() bool { return len(on(f.Registry)) == len(f.Replicas) })
}

// failOver cuts the registry's standby off with some of the replicas, and promotes it. A synchronous one has
// every write that was acknowledged, and its old primary goes on showing the others. One that lags loses some,
// and its primary is gone.
func (x *fleetRun) failOver() {
	w, f := x.World, x.fleet
	x.inPlace = 0 // or a newcomer could prove dead all whom the standby lists, and the others are out of reach
	w.Settle()
	w.Run(w.upTo(w.TTL / 2))
	primary, standby := f.Registry, f.Copy()
	standby.Down = true
	side := slices.DeleteFunc(x.staying(), func(*Replica) bool { return w.chance(0.6) })
	f.Separate(side...)
	for _, r := range side {
		r.Registry = standby
	}
	primary.Unacknowledged = w.chance(0.5)
	if !primary.Unacknowledged {
		x.After(w.upTo(f.Lease/2), func() { primary.Down = true })
	}
	for range w.rand.IntN(3) {
		w.Run(w.upTo(f.Lease / 4))
		if len(f.Replicas) > 0 {
			pick(w, x.launch, x.close, (*Replica).Kill)(pick(w, f.Replicas...))
		}
	}
	w.Run(f.Lease/2 + w.upTo(f.Lease/2))
	f.Registry, standby.Down = standby, false
	if launched := len(f.Replicas); w.chance(0.5) {
		x.launch(nil)
		side = append(side, f.Replicas[launched:]...)
	}
	w.Heal()
	f.Separate(side...)
	w.Run(w.upTo(f.Lease + f.Grace + 2*w.TTL))
	for _, r := range f.Replicas {
		r.Registry = standby
	}
}

// endUnderWrongClocks splits a cluster that has outlasted its registry, so that the record's ceiling is old when the
// generation ends. Tokens must rise whatever the clocks say, since one member lives to see it end.
func (x *fleetRun) endUnderWrongClocks() {
	w, f := x.World, x.fleet
	x.inPlace, f.Grace = 0, 3*f.Lease
	for _, r := range x.staying() {
		x.close(r)
	}
	w.Until(4*w.TTL, func() bool { return len(f.Replicas) == 0 })
	for range 3 + w.rand.IntN(2) {
		x.launch(nil)
	}
	for _, r := range f.Replicas {
		r.SetClockError(pick(w, -time.Hour, 0, 0, time.Minute))
	}
	w.Settle()
	w.Run(w.upTo(w.TTL))
	for _, r := range f.Replicas {
		r.NoRegistry = true
	}
	w.Run(w.upTo(f.Grace))
	backer := pick(w, f.Replicas...)
	backer.NoRegistry = false
	w.Run(w.upTo(pick(w, 0, f.Lease/4)))
	if w.chance(0.7) {
		f.Separate(backer)
	}
	for range 4 {
		w.Run(w.upTo(f.Lease / 3))
		if len(f.Replicas) > 0 {
			r := pick(w, f.Replicas...)
			x.stand(r.Client) // a new view catches up with the clocks
			if w.chance(0.2) {
				pick(w, x.close, (*Replica).Kill)(r)
			}
		}
	}
	w.Run(w.upTo(2 * f.Lease))
}

// fleetStorm overlaps faults of a few kinds, at rates that the seed picks too.
func (x *fleetRun) fleetStorm() {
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
		x.close, x.close, (*Replica).Kill, (*Replica).Crash, all(x.close), all((*Replica).Kill), all(x.cutOff),
		all(x.cutRegistry), x.freeze, x.separate, x.cutOff, x.cutRegistry, x.cutOneWay, x.changeWaits,
		func(*Replica) { x.outageOfRegistry(x.spell()) },
		func(r *Replica) { x.evict(r.Client) },
	}
	w.rand.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
	kinds = append(kinds[:1+w.rand.IntN(pick(w, 3, len(kinds)))], x.launch)
	gap := w.TTL / pick[time.Duration](w, 1, 2, 4, 16)
	for end := w.now + min(x.stormLength(), 24*gap); w.now < end && w.err == nil; w.Run(w.upTo(gap)) {
		if len(f.Replicas) == 0 {
			x.launch(nil)
		}
		pick(w, kinds...)(pick(w, f.Replicas...))
	}
	w.Run(pick(w, 0, x.spell()))
}

// spell returns how long a fault lasts: an instant, or about as long as one of the waits.
func (x *fleetRun) spell() time.Duration {
	f := x.fleet
	return pick(x.World, x.outage(), pick(x.World, 0, x.TTL, f.Grace+x.TTL)+f.Lease*3/4+x.upTo(f.Lease/2))
}

// changeWaits is a deploy of another lease and grace.
func (x *fleetRun) changeWaits(*Replica) {
	x.fleet.Lease, x.fleet.Grace = pick(x.World, x.TTL, 2*x.TTL, 3*x.TTL), pick(x.World, 0, 2*x.TTL)
	x.launch(nil)
}

func (x *fleetRun) freeze(r *Replica) { r.Pause(x.spell()) }

func (x *fleetRun) separate(r *Replica) { x.separateFor(r, x.spell()) }

func (x *fleetRun) separateFor(r *Replica, d time.Duration) {
	x.fleet.Separate(r)
	x.After(d, x.Heal)
}

func (x *fleetRun) cutOneWay(r *Replica) {
	other := pick(x.World, x.fleet.Replicas...)
	if other == r {
		return
	}
	for _, from := range r.nodes() {
		for _, to := range other.nodes() {
			x.Cut(from, to)
		}
	}
	x.After(x.spell(), x.Heal)
}

func (x *fleetRun) cutRegistry(r *Replica) { x.cutRegistryFor(r, x.spell()) }

func (x *fleetRun) cutRegistryFor(r *Replica, d time.Duration) {
	x.logf("%s loses the registry", r.self.ID)
	r.NoRegistry = true
	x.After(d, func() { r.NoRegistry = false })
}

func (x *fleetRun) cutOff(r *Replica) {
	d := x.spell()
	x.separateFor(r, d)
	x.cutRegistryFor(r, d)
}
