package locks

import "slices"

// All returns the parts of a call for several names, which may repeat. There must be one at least.
func All(names []string) *Parts {
	return &Parts{plan: &all{names: slices.Compact(slices.Sorted(slices.Values(names)))}}
}

// all tries its names at once, since they are usually free. It waits for a name only when it has just
// those before it, in an order that every node agrees on. So two such calls can't wait for each other.
//
// After a wait it tries twice as many names each time. So it needs few round trips if the rest are
// free, and wastes few messages if they are not.
type all struct {
	names  []string
	parts  []*part // for the first names
	taken  int     // how many of the first parts hold
	stride int     // how many names to ask for next
	token  int64   // the highest of those taken

	moved bool // a part has been decided since the last tick
}

func (a *all) begin(ps *Parts) {
	a.parts, a.taken, a.stride, a.token = nil, 0, len(a.names), 0
	a.askNext(ps)
}

func (a *all) askNext(ps *Parts) {
	next := a.names[a.taken:min(a.taken+a.stride, len(a.names))]
	a.stride, a.moved = 2*len(next), true
	for _, name := range next {
		p := ps.add(Call{Name: name, Try: len(next) > 1})
		if a.parts = append(a.parts, p); p.queue == nil { // it has failed already
			break
		}
	}
}

// decided grants the highest token. That is above those of all earlier holders of any of the
// names, and below those of all later ones, whom only a release or a view can let in. So it fences each.
func (a *all) decided(ps *Parts, p *part) {
	a.moved = true
	if !p.holds() {
		refused, _ := slices.BinarySearch(a.names, p.Name)
		a.retreat(ps, refused)
	}
	for ; a.taken < len(a.parts) && a.parts[a.taken].holds(); a.taken++ {
		a.token = max(a.token, a.parts[a.taken].clock)
	}
	switch a.taken {
	case len(a.names):
		ps.grant(a.parts, a.token)
	case len(a.parts):
		a.askNext(ps)
	}
}

// retreat gives up all but the first parts, and has the call wait for the next name.
func (a *all) retreat(ps *Parts, keep int) {
	for _, p := range a.parts[keep:] {
		ps.drop(p)
	}
	a.parts, a.stride = a.parts[:keep], 1
}

// review follows a tick. A try waits for as long as the holder is silent, and the later names must not.
func (a *all) review(ps *Parts) {
	if !a.moved && a.trying() {
		a.retreat(ps, a.taken+1)
	}
	a.moved = false
}

// trying reports whether the call may have names beyond the first that it lacks.
func (a *all) trying() bool { return len(a.parts) > a.taken+1 }

func (*all) stop() {}

// Tick is called at a steady pace, many times in a TTL.
func (t *Table) Tick() {
	for ps := range t.unfinished.All() {
		if a, ok := (*ps).plan.(*all); ok && a.trying() {
			(*ps).stir()
		}
	}
}
