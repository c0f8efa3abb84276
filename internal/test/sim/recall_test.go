package sim

import "testing"

// A second crash costs a member its seat, so it returns into a new epoch.
func TestMembersThatAreKilledInTurnPassTheirReportsOn(t *testing.T) {
	for _, victims := range []string{"abcdeabcde", "aabbccddee", "aabbcde"} {
		t.Run(victims, func(t *testing.T) {
			s, m := newScript(t, "lin", 5)
			x, y := s.longLived(), s.client()
			held := s.lockMany(x)
			s.mute(x)
			rivals := s.lockMany(y)
			for _, id := range victims {
				n := m[id-'a']
				n.Kill()
				n.Start()
				s.await(n.ID+" is ready", n.proc.Ready)
			}
			s.expectServed(y, "after all have restarted")
			s.expectHeld(held, true)
			s.expectHeld(rivals, false)
		})
	}
}
