package tokenring

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
)

// absentees is a station's dealings with members that hold the lock without the
// token. The token lists each once, under its latest stamp. Whoever conflicts
// with them keeps the token, so that no more can enter, until they are done.
type absentees struct {
	drainingFor alg.Stamp // the waiter on whose behalf they have been asked
	drains      []drain   // who has asked this member
}

type drain struct {
	asker  alg.Session
	listed alg.Request
}

func enlist(list []alg.Request, r alg.Request) []alg.Request {
	return append(delist(list, r.Stamp.Session), alg.Request{Stamp: r.Stamp, Shared: r.Shared})
}

func delist(list []alg.Request, s alg.Session) []alg.Request {
	return slices.DeleteFunc(list, func(h alg.Request) bool { return h.Stamp.Session == s })
}

// drain reports whether the token's list lets r in, and otherwise asks those in
// the way to say when they are done.
func (m *mutex) drain(s *station, r alg.Request) bool {
	free := true
	for _, h := range s.token.Holders {
		if h.Conflicts(r) {
			free, h.Name = false, s.name
			if s.drainingFor != r.Stamp {
				m.send(h.Stamp.Session, alg.Drain, h)
			}
		}
	}
	s.drainingFor = r.Stamp
	return free
}

func (m *mutex) onDrain(s *station, from alg.Session, listed alg.Request) {
	if d := (drain{from, listed}); !slices.Contains(s.drains, d) {
		s.drains = append(s.drains, d)
	}
	if len(s.holding) == 0 {
		m.answerDrains(s)
	}
}

func (m *mutex) answerDrains(s *station) {
	for _, d := range s.drains {
		m.send(d.asker, alg.Drained, d.listed)
	}
	s.drains = nil
}

// onDrained matches the stamp, so a late answer can't strike off a member that
// has entered again since.
func (m *mutex) onDrained(s *station, listed alg.Request) {
	if s.token != nil {
		s.token.Holders = slices.DeleteFunc(s.token.Holders, listed.Same)
		m.use(s)
	}
}
