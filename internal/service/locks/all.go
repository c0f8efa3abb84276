package locks

import "slices"

// All returns the parts of a call for several names, which may repeat. There must be one at least.
func All(names []string) *Parts {
	return &Parts{plan: &all{names: slices.Compact(slices.Sorted(slices.Values(names)))}}
}

// all takes its names one by one, in an order that every node agrees on. So two such calls
// can't wait for each other.
type all struct {
	names []string
	taken []*part
}

func (a *all) begin(ps *Parts) {
	a.taken = nil
	ps.add(Call{Name: a.names[0]})
}

// decided grants the last name's token. That is above those of all earlier holders of any of the
// names, and below those of all later ones, whom only a release or a view can let in. So it fences each.
func (a *all) decided(ps *Parts, p *part) {
	if a.taken = append(a.taken, p); len(a.taken) == len(a.names) {
		ps.grant(a.taken, p.clock)
	} else {
		ps.add(Call{Name: a.names[len(a.taken)]})
	}
}

func (*all) review(*Parts) {}
func (*all) stop()         {}
