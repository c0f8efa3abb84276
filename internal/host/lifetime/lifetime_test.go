package lifetime

import (
	"context"
	"testing"
)

func TestACleanupRunsOnceAtTheEnd(t *testing.T) {
	if Of(t.Context()) != nil {
		t.Error("a plain context has a lifetime")
	}
	ctx, end := Begin(t.Context())
	call, cancel := context.WithCancel(ctx)
	cancel()

	runs := 0
	count := func() { runs++ }
	if !Of(call).OnEnd(count) || runs != 0 {
		t.Errorf("before the end, the cleanup was refused or has run %d times", runs)
	}
	end()
	if Of(call).OnEnd(count) {
		t.Error("a cleanup was accepted after the end")
	}
	end()
	if runs != 1 {
		t.Errorf("the cleanup ran %d times", runs)
	}
}
