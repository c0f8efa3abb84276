package sim

import (
	"testing"
	"time"
)

func TestOneWrongClockDoesNotMoveTheClustersTime(t *testing.T) {
	for _, off := range []time.Duration{24 * time.Hour, -24 * time.Hour} {
		s, n := newScript(t, "lin", 3)
		n[0].ClockError, s.client().ClockError = off, off
		s.Run(s.TTL)
		for _, node := range s.Nodes {
			s.expect(node.ID+" knows the time", (node.proc.ClusterTime()-today-s.Now()).Abs() < s.TTL/16)
		}
	}
}
