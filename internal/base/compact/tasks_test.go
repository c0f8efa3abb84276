package compact

import "testing"

func TestTasksRunInOrderWithinTheBudget(t *testing.T) {
	var q Tasks
	var done string
	q.Add(func() bool {
		done += "a"
		return len(done) < 3
	})
	q.Then(func() {
		done += "b"
		q.Then(func() { done += "d" })
	})
	q.Then(func() { done += "c" })
	for _, step := range []struct {
		budget, left int
		done         string
	}{{-1, -1, ""}, {2, 0, "aa"}, {2, 0, "aaab"}, {5, 3, "aaabcd"}} {
		if left := q.Run(step.budget); left != step.left || done != step.done || q.Pending() != (left <= 0) {
			t.Fatalf("did %q with %d left, want %+v", done, left, step)
		}
	}
}
