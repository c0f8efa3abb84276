package deadlock

import (
	"slices"

	"github.com/peerlock/peerlock/internal/service/directory"
)

// A suspicion is a cycle that a victim is confirming.
type suspicion struct {
	serial      int64
	victim      *wait
	edges       []entry
	unconfirmed map[directory.ID]bool
}

// conclude starts to confirm the cycles whose victims are here, and gives up on those that have come apart.
func (d *Detector) conclude() {
	g, victims, visible := d.graph, make(map[*wait]bool), make(map[directory.ID]bool)
	d.graph = nil
	for _, e := range g.edges {
		visible[e.ID] = true
	}
	gone := func(e entry) bool { return !visible[e.ID] }
	for _, c := range g.cycles {
		own := d.published.Get(c.victim.serial)
		if c.victim.session != d.self || own == nil {
			continue
		}
		w := *own
		victims[w] = true
		if w.suspicion == nil || slices.ContainsFunc(w.suspicion.edges, gone) {
			d.suspect(w, c.edges)
		}
	}
	for s := range d.suspicions.All() {
		if w := (*s).victim; !victims[w] {
			d.acquit(w)
		}
	}
}

func (d *Detector) suspect(w *wait, edges []entry) {
	d.acquit(w)
	d.serial++
	s := &suspicion{d.serial, w, edges, make(map[directory.ID]bool)}
	for _, e := range edges {
		s.unconfirmed[e.ID] = true
	}
	w.suspicion, *d.suspicions.Add(s.serial) = s, s
	d.query(s)
}

func (d *Detector) acquit(w *wait) {
	if s := w.suspicion; s != nil {
		d.suspicions.Delete(s.serial)
		w.suspicion = nil
	}
}

func (d *Detector) query(s *suspicion) {
	for _, e := range s.edges {
		if s.unconfirmed[e.ID] {
			d.dir.Query(e.ID, s.serial)
		}
	}
}

// stands looks at the call itself, which may have changed since the last tick.
func (d *Detector) stands(e *Edge) bool {
	found := d.published.Get(e.Serial)
	if found == nil {
		return false
	}
	w := *found
	d.refresh(w) // which takes the serial away if the wait has ended or changed
	if w.serial != 0 && w.behindWriter && !w.BehindWriter() {
		d.withdraw(w)
		w.behindWriter = false
	}
	return w.serial == e.Serial
}

// confirmed takes a publisher's word that an edge stands. After the last, the victim fails, unless its
// own wait has changed meanwhile.
func (d *Detector) confirmed(id directory.ID, serial int64) {
	found := d.suspicions.Get(serial)
	if found == nil {
		return
	}
	s := *found
	delete(s.unconfirmed, id)
	if len(s.unconfirmed) > 0 {
		return
	}
	d.refresh(s.victim)
	if s.victim.suspicion == s {
		d.withdraw(s.victim)
		s.victim.Fail(spell(s.edges))
	}
}
