package exclusion

import (
	"errors"
	"slices"
	"testing"
)

// An event is a grant or a release.
type event func(*Checker[string]) error

func write(holder string, token int64) event {
	return func(c *Checker[string]) error { return c.Grant(Hold[string]{holder, false, token}) }
}

func read(holder string, token int64) event {
	return func(c *Checker[string]) error { return c.Grant(Hold[string]{holder, true, token}) }
}

func release(holder string) event {
	return func(c *Checker[string]) error {
		if !c.Release(holder) {
			return errors.New("nothing to release")
		}
		return nil
	}
}

func TestHistories(t *testing.T) {
	const big = 1 << 60 // its neighbours are equal as float64
	noTokens := Checker[string]{NoTokens: true}
	pausedA := Checker[string]{Excused: func(holder string) bool { return holder == "a" }}
	for name, tc := range map[string]struct {
		checker Checker[string]
		history []event
		want    error  // of the last event; all the others must pass
		earlier string // the holder that the violation names
	}{
		"writers in turn":      {history: []event{write("a", big), release("a"), write("b", big+1)}},
		"readers in any order": {history: []event{read("a", 2), read("b", 1), read("c", 2)}},
		"a writer after readers": {
			history: []event{read("a", 2), read("b", 1), release("a"), release("b"), write("c", 3)},
		},
		"a reader after a writer": {history: []event{write("a", 1), release("a"), read("b", 2)}},
		"in turn without tokens":  {checker: noTokens, history: []event{write("a", 0), release("a"), write("b", 0)}},
		"an excused holder":       {checker: pausedA, history: []event{write("a", 1), write("b", 2), release("a")}},

		"two writers":              {history: []event{write("a", 1), write("b", 2)}, want: ErrOverlap, earlier: "a"},
		"one writer twice":         {history: []event{write("a", 1), write("a", 2)}, want: ErrOverlap, earlier: "a"},
		"a reader during a writer": {history: []event{write("a", 1), read("b", 2)}, want: ErrOverlap, earlier: "a"},
		"a writer during one reader": {
			history: []event{read("a", 1), read("b", 2), release("a"), write("c", 3)}, want: ErrOverlap, earlier: "b",
		},
		"two writers without tokens": {noTokens, []event{write("a", 0), write("b", 0)}, ErrOverlap, "a"},
		"only one is excused":        {pausedA, []event{write("a", 1), write("b", 2), write("c", 3)}, ErrOverlap, "b"},

		"a writer's token is zero":     {history: []event{write("a", 0)}, want: ErrToken},
		"a reader's token is negative": {history: []event{read("a", -1)}, want: ErrToken},
		"a token repeats": {
			history: []event{write("a", 1), release("a"), write("b", 1)}, want: ErrToken, earlier: "a",
		},
		"a token falls": {
			history: []event{write("a", big+1), release("a"), write("b", big)}, want: ErrToken, earlier: "a",
		},
		"a reader level with a writer": {
			history: []event{write("a", 2), release("a"), read("b", 2)}, want: ErrToken, earlier: "a",
		},
		"a writer below a reader": {
			history: []event{read("a", 3), read("b", 1), release("a"), release("b"), write("c", 2)},
			want:    ErrToken, earlier: "a",
		},
		"no excuse covers a token": {pausedA, []event{write("a", 2), write("b", 1)}, ErrToken, "a"},
	} {
		t.Run(name, func(t *testing.T) {
			var err error
			for i, event := range tc.history {
				if err != nil {
					t.Fatalf("event %d: %v", i-1, err)
				}
				err = event(&tc.checker)
			}
			if !errors.Is(err, tc.want) {
				t.Fatalf("got %v, want %v", err, tc.want)
			}
			if v := new(Violation[string]); errors.As(err, &v) && v.Earlier.Holder != tc.earlier {
				t.Errorf("got %v, want it to name %q", err, tc.earlier)
			}
		})
	}
}

func TestACloneIsIndependent(t *testing.T) {
	var c Checker[string]
	if err := errors.Join(read("a", 1)(&c), read("b", 2)(&c)); err != nil {
		t.Fatal(err)
	}
	clone := c.Clone()
	clone.ReleaseFunc(func(string) bool { return true })
	if err := write("c", 2)(clone); !errors.Is(err, ErrToken) {
		t.Errorf("the clone forgot the tokens: %v", err)
	}
	if want := []Hold[string]{{"a", true, 1}, {"b", true, 2}}; !slices.Equal(c.Open(), want) {
		t.Errorf("the original has %v, want %v", c.Open(), want)
	}
	if c.Release("c") {
		t.Error("the original released a hold of the clone's")
	}
}

func TestALegalGrantDoesNotAllocate(t *testing.T) {
	var c Checker[string]
	var token int64
	allocs := testing.AllocsPerRun(100, func() {
		token++
		if err := c.Grant(Hold[string]{Holder: "a", Token: token}); err != nil || !c.Release("a") {
			t.Fatal(err)
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations for each grant", allocs)
	}
}
