package storage

import (
	"testing"
	"time"
)

func TestOnlyRepeatedCrashesStartAProbation(t *testing.T) {
	const steady = ProbationTTLs * time.Second
	p := NewProbation(0, time.Second)
	for i, run := range []struct{ lasts, next time.Duration }{
		{0, 0}, {steady, 0}, {steady - 1, steady}, {0, steady}, {steady, 0}, {0, steady},
	} {
		p.Join(0)
		if p = NewProbation(p.Count(run.lasts), time.Second); p.Left(0) != run.next || p.Left(steady) != 0 {
			t.Errorf("after crash %d the probation lasts %v, want %v", i, p.Left(0), run.next)
		}
	}
}

func TestTimeSpentStandingAsideDoesNotMakeAMemberSteady(t *testing.T) {
	const length = ProbationTTLs * time.Second
	p := NewProbation(flapping, time.Second)
	before := p.Count(length)
	p.Join(length)
	p.Join(length + 1)
	if got := [...]int{before, p.Count(2*length - 1), p.Count(2 * length)}; got != [...]int{flapping, flapping, 1} {
		t.Errorf("the counts before it joins, before it is steady and after are %v", got)
	}
}
