package shards

// An interlock admits any number of a group's workers, as long as all have the same count.
//
// There are two names for each bit of the count, one for 0 and one for 1. A worker takes a read lock
// on the name of its own bit and keeps it, and then takes and drops a write lock on the other name.
// Two counts differ in some bit. Whichever worker is the second to get its read lock there can't get its
// write lock until the first has left.
//
// Two that enter at once may block each other, so only the workers that the planner admits try.
type interlock struct {
	worker *Worker
	reads  [countBits]*request
	writes [countBits]*request // one that has been granted stays here once it is unlocked, to say so
}

// enter takes the steps that are due, and reports whether the worker is inside.
func (l *interlock) enter() (inside bool) {
	inside = true
	for i := range countBits {
		own := (l.worker.group.Count - 1) >> i & 1
		switch {
		case l.reads[i] == nil:
			l.reads[i] = l.ask(i, own, true)
		case l.writes[i] == nil && l.reads[i].holds():
			l.writes[i] = l.ask(i, 1-own, false)
		case l.writes[i].granted():
			l.worker.locks().Unlock(&l.writes[i].call)
		}
		inside = inside && l.reads[i].holds() && l.writes[i].granted()
	}
	return inside
}

func (l *interlock) ask(bit, value int, shared bool) *request {
	return l.worker.askGroup(firstBitLock+byte(2*bit+value), shared)
}

// leave gives up every lock and wait.
func (l *interlock) leave() {
	for i := range countBits {
		l.worker.drop(&l.reads[i])
		l.worker.drop(&l.writes[i])
	}
}
