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

// addOthers puts the silent first, so that the limit hides none of them behind the healthy.
func (p *page) addOthers(all []peerlock.Client, silent []string) {
	var replicas, clients []other
	for _, wantSilent := range []bool{true, false} {
		for _, c := range all {
			hosts := func(m member) bool { return m.Host == c.ID }
			switch o := (other{c, slices.ContainsFunc(p.Members, hosts), slices.Contains(silent, c.ID)}); {
			case o.Silent != wantSilent:
			case o.Replica:
				replicas = append(replicas, o)
			default:
				clients = append(clients, o)
			}
		}
	}
	same := func(o other) other { return o }
	p.Replicas, p.Clients = list(replicas, maxOthers, same), list(clients, maxOthers, same)
}
