package mesh

import (
	"cmp"
	"slices"
)

// A peer is another process, or this one if it dialled itself.
type peer struct {
	conns []*conn       // newest first; Send uses the first
	told  chan struct{} // closed once the Handler has had the latest Up or Down
}

// inOrder returns a function that calls tell, the Handler's Up or Down, once all
// earlier such calls about p have returned. So the Down of an old connection can't
// overtake the Up of a new one, although no lock is held around either. The caller
// holds the Mesh's lock.
func (p *peer) inOrder(tell func(incarnation uint64), incarnation uint64) func() {
	earlier, told := p.told, make(chan struct{})
	p.told = told
	return func() {
		if earlier != nil {
			<-earlier
		}
		tell(incarnation)
		close(told)
	}
}

// attach makes c available to Send, and to SendTo if it was dialled.
func (m *Mesh) attach(c *conn) {
	m.mu.Lock()
	p := m.peers[c.incarnation]
	if p == nil {
		p = new(peer)
		m.peers[c.incarnation] = p
	}
	if c.dialer != nil {
		c.dialer.conn = c
	} else if len(p.conns) == 0 {
		// A new peer may be one that restarted, so no dialer should sit out its back-off.
		for _, d := range m.dialers {
			d.hurry()
		}
	}
	p.conns = append(p.conns, c)
	slices.SortFunc(p.conns, func(a, b *conn) int { return cmp.Compare(b.serial, a.serial) })
	up := p.inOrder(m.cfg.Handler.Up, c.incarnation)
	m.mu.Unlock()
	if c.dialer != nil {
		m.cfg.Handler.Trouble(c.dialer.addr, nil)
	}
	up()
}

// detach undoes attach.
func (m *Mesh) detach(c *conn) {
	m.mu.Lock()
	if c.dialer != nil {
		c.dialer.conn = nil
	}
	p := m.peers[c.incarnation]
	p.conns = slices.DeleteFunc(p.conns, func(other *conn) bool { return other == c })
	if len(p.conns) > 0 {
		m.mu.Unlock()
		return
	}
	down := p.inOrder(m.cfg.Handler.Down, c.incarnation)
	told := p.told
	m.mu.Unlock()
	down()

	m.mu.Lock()
	defer m.mu.Unlock()
	if p.told == told { // no connection has come since
		delete(m.peers, c.incarnation)
	}
}
