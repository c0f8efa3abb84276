package tokenring

import alg "github.com/peerlock/peerlock/algorithms"

// A mint is the owner's record of a name's token. Laps begin and end here.
type mint struct {
	minted   bool          // the token exists
	demanded bool          // someone has asked for it during this lap
	retired  []alg.Request // its list of holders, while it does not exist
}

// summon makes sure that the token will come by. A member that used it on its
// last visit need not ask: that lap was not idle, so another follows. This is
// why a saturated ring costs one message for each entry.
func (m *mutex) summon(s *station) {
	if !s.due {
		s.due = true
		m.send(m.roster.Owner(s.name), alg.Ask, alg.Request{Name: s.name, Stamp: alg.Stamp{Session: m.env.Self()}})
	}
}

func (m *mutex) onDemand(s *station) {
	if m.roster.Owner(s.name) != m.env.Self() {
		return
	}
	s.demanded = true
	if !s.minted {
		t := alg.Token{Holders: s.retired}
		s.minted, s.retired = true, nil
		m.arrive(s, t)
	}
}

// idleLap reports whether nobody has wanted the token since it last left its owner, who then retires it.
func (s *station) idleLap(t alg.Token) bool { return !t.Used && !s.demanded && len(s.waiting) == 0 }
