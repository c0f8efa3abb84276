package group

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

var errFounded = errors.New("its data directory belongs or belonged to a cluster, and a new member needs an empty one")

func (g *Group) wishes() *Wishes {
	w := &Wishes{Settings: g.cfg.Settings}
	for _, m := range g.cfg.Seeds {
		w.Members = append(w.Members, m.ID)
	}
	return w
}

// foundingView returns the first view, or nil unless every listed member is
// blank and has the same list. A majority is not enough: when one member grows
// to three, the two new ones are a majority.
func (g *Group) foundingView() *View {
	floor := firstFloor(g.cfg.Unix + g.now)
	v := &View{
		Cluster: g.cfg.Run, Number: 1, Settings: g.cfg.Settings,
		Roll: 1, Epoch: 1, Electorate: 1, Notice: 1, Floor: floor, Ceiling: floor + g.cfg.Range,
	}
	for _, m := range g.cfg.Seeds {
		if m.Disk = g.cfg.Disk; m.ID != g.cfg.ID {
			c := g.answerer(m.Addr)
			if c == nil || g.cofound(m, c, &v.Settings) != nil {
				return nil
			}
			m.Disk = c.disk
		}
		v.Members = append(v.Members, m)
	}
	v.Settings.Replicas = cmp.Or(v.Settings.Replicas, g.cfg.Defaults.Replicas)
	v.Settings.VirtualNodes = cmp.Or(v.Settings.VirtualNodes, g.cfg.Defaults.VirtualNodes)
	return v
}

// cofound checks that c can found a cluster as the member m.
func (g *Group) cofound(m Member, c *contact, settings *Settings) error {
	if err := c.fits(m.ID, settings); err != nil {
		return err
	}
	if c.cluster != 0 {
		return errFounded
	}
	if ours := g.wishes().Members; !slices.Equal(ours, c.wishes.Members) {
		return fmt.Errorf("the peer list (WithPeers) differs: %q here, %q there", ours, c.wishes.Members)
	}
	return nil
}

// fits checks that c can become the member id, and merges in its settings.
func (c *contact) fits(id string, settings *Settings) (err error) {
	switch {
	case c.node != id:
		return fmt.Errorf("the node there has the ID %q", c.node)
	case c.wishes == nil:
		return errFounded
	}
	*settings, err = settings.Merge(c.wishes.Settings)
	return err
}
