package web

import (
	"cmp"
	"slices"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/ring"
)

// maxOthers bounds the replicas that are listed, and likewise the clients.
const maxOthers = 500

type member struct {
	peerlock.Member
	Name   string  // its replica's ID, if one runs it
	Silent bool    // to heartbeats, or to the survey
	Share  float64 // of the hash ring, in percent
}

// An other is a replica or a client.
type other struct {
	peerlock.Client
	Member, Silent bool
}

// inFleet reports whether replicas run the members.
func inFleet(members []peerlock.Member) bool { return len(members) > 0 && members[0].Host != "" }

func (p *page) addNodes(s peerlock.Status, found *survey) {
	// A node that is not ready may be the one that is cut off, so it blames no other.
	var unanswered []string
	if s.Ready {
		unanswered = found.silent.IDs
	}
	silent := p.addMembers(s, unanswered)
	if s.Ready {
		slices.Sort(silent)
		p.warn("Not answering", few(slices.Compact(silent)))
	}
	for _, m := range p.Members {
		if m.Problem != "" && !m.Silent {
			p.warn("Member "+m.Name, m.Problem+".")
		}
	}
	if len(s.Members) == 2 && !p.Node.InFleet {
		p.warn("Two members", "the cluster tolerates no failure; add a third.")
	}
	p.addOthers(found.clients, silent)
}

// addMembers returns all silent nodes, members or not, under the IDs by which users know them.
func (p *page) addMembers(s peerlock.Status, unanswered []string) (silent []string) {
	silent = slices.Clone(unanswered)
	shares := ring.New(s.Ring, s.VirtualNodes).Shares()
	for _, m := range s.Members {
		row := member{m, cmp.Or(m.Host, m.ID), !m.Up || slices.Contains(unanswered, m.ID), 100 * shares[m.ID]}
		p.Members = append(p.Members, row)
		if row.Silent {
			silent = append(slices.DeleteFunc(silent, func(id string) bool { return id == m.ID }), row.Name)
		}
	}
	slices.SortStableFunc(p.Members, func(a, b member) int { return cmp.Compare(a.Name, b.Name) })
	return silent
}

func (p *page) addOthers(all []peerlock.Client, silent []string) {
	var replicas, clients []other
	for _, c := range all {
		hosts := func(m member) bool { return m.Host == c.ID }
		if o := (other{c, slices.ContainsFunc(p.Members, hosts), slices.Contains(silent, c.ID)}); o.Replica {
			replicas = append(replicas, o)
		} else {
			clients = append(clients, o)
		}
	}
	isSilent := func(o other) bool { return o.Silent }
	p.Replicas = list(firstThose(replicas, isSilent), maxOthers, asItIs)
	p.Clients = list(firstThose(clients, isSilent), maxOthers, asItIs)
}
