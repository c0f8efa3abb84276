// Package lifetime lets a registry keep something for as long as the node that calls it.
//
// A registry has no Close, and users may wrap it in a type of their own. So the node's
// lifetime travels in the context of each call.
package lifetime

import (
	"context"
	"sync"
)

// A Lifetime is the time for which one node makes calls. It is safe for concurrent use.
type Lifetime struct {
	mu       sync.Mutex
	ended    bool
	cleanups []func()
}

type contextKey struct{}

// Begin returns a context that carries a new lifetime, and the function that ends the
// lifetime. That function returns once every cleanup has.
func Begin(parent context.Context) (ctx context.Context, end func()) {
	l := &Lifetime{}
	return context.WithValue(parent, contextKey{}, l), l.end
}

// Of returns the lifetime that a context carries, or nil.
func Of(ctx context.Context) *Lifetime {
	l, _ := ctx.Value(contextKey{}).(*Lifetime)
	return l
}

// OnEnd has cleanup run when the lifetime ends. It reports false, and does nothing, if
// the lifetime is over already.
func (l *Lifetime) OnEnd(cleanup func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ended {
		l.cleanups = append(l.cleanups, cleanup)
	}
	return !l.ended
}

func (l *Lifetime) end() {
	l.mu.Lock()
	cleanups := l.cleanups
	l.ended, l.cleanups = true, nil
	l.mu.Unlock()
	for _, cleanup := range cleanups {
		cleanup()
	}
}
