package leader

import "testing"

func TestCallsOfLeadTakeTurns(t *testing.T) {
	office := New(Config{Changed: func(Leader) {}})
	c, first, second := NewCampaign(office), &Candidate{Label: "first"}, &Candidate{Label: "second"}
	check := func(what string, ok bool) {
		t.Helper()
		if !ok {
			t.Fatal("it is not so that", what)
		}
	}
	c.Enter(first)
	c.Enter(second)
	check("both wait for a term", c.Standing() && c.Begin(first) == 0 && office.Label() == "first")

	office.leader = Leader{Term: 5, Self: true}
	check("only the first wins, once", c.Begin(second) == 0 && c.Begin(first) == 5 && c.Begin(first) == 0)
	c.Withdraw(first)
	check("it steps down", office.deposed == 5 && office.Label() == "second" && !c.Behind(second))

	office.leader = Leader{Term: 6, Self: true}
	check("the second waits for the first's function", c.Begin(second) == 0 && c.Standing())
	c.Overrun()
	check("the node stands aside", !c.Standing())
	c.End()
	check("the second leads", c.Standing() && c.Begin(first) == 0 && c.Begin(second) == 6)
}
