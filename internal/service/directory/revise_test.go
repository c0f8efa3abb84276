package directory

import (
	"slices"
	"testing"
)

func TestARevisionReplacesAValueAndNeverGoesBack(t *testing.T) {
	c := newCluster(t)
	c.nodes[watcher].Follow("k")
	id := c.publish("a")
	c.expect("+a")
	c.stalled[route{3, watcher}] = true
	for _, value := range []string{"b", "c"} {
		c.nodes[publisher].Revise(id, &value)
		c.expect("+" + value)
	}
	clear(c.stalled)
	c.expect()

	c.nodes[watcher].Unfollow("k")
	c.nodes[watcher].Follow("k")
	c.expect("+c")
	c.nodes[publisher].Withdraw(id)
	c.nodes[publisher].Revise(id, new(string))
	c.expect("-c")
	c.nodes[watcher].Unfollow("k")
	c.expectEmpty()
}

func TestAFollowerHasCaughtUpOnceItSeesWhatWasThere(t *testing.T) {
	c := newCluster(t)
	c.stalled[route{publisher, 1}] = true
	c.publish("a")
	c.settle()
	c.stalled[route{2, watcher}], c.stalled[route{3, watcher}] = true, true
	w := c.nodes[watcher]
	w.Follow("k")
	sync := w.Sync()
	expect := func(why string, want bool) {
		t.Helper()
		if c.settle(); w.CaughtUp("k", sync) != want {
			t.Errorf("with %s, it has caught up: %v", why, !want)
		}
	}
	expect("an answer from one member", false)
	delete(c.stalled, route{2, watcher})
	expect("an entry that only one of two members lists", false)
	delete(c.stalled, route{publisher, 1})
	expect("a majority that agrees", true)
}

func TestNewMembersAnswerASyncOnlyOnceTheyKnowWhatIsFollowed(t *testing.T) {
	for _, syncFirst := range []bool{true, false} {
		c := newCluster(t)
		w := c.nodes[watcher]
		w.Follow("k")
		if syncFirst {
			w.Sync()
		}
		c.install(1, 4, 5, watcher)
		if !syncFirst {
			w.Sync()
		}
		w.Work(1000)
		var sent []Op
		for _, m := range c.queues[route{watcher, 4}] {
			sent = append(sent, m.Op)
		}
		if !slices.Equal(sent, []Op{Follow, Sync}) {
			t.Errorf("a new member was sent %v", sent)
		}
	}
}
