package driver

import (
	"context"
	"reflect"
	"sync/atomic"

	"github.com/peerlock/peerlock/internal/service"
)

// A nesting is what a tenure holds, as the calls that are made under it see that.
// It does not change once the tenure has a context, except that its stakes are listed on demand.
type nesting struct {
	hold    *Hold // nil for a term of Lead, and for a shard
	cluster uint64
	stakes  atomic.Pointer[[]service.Stake]
}

type tenureKey struct{}

// Value lets a call find the innermost tenure that its context comes from.
func (c *tenureContext) Value(key any) any {
	if key == (tenureKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// enclosing returns the live tenures whose end would end this context. Their holders are taken to wait
// for a call that has it. It calls the context's methods, so it must not run within a step.
func enclosing(ctx context.Context) (tenures []*Tenure) {
	c, _ := ctx.Value(tenureKey{}).(*tenureContext)
	if c == nil || !endsWith(ctx, c.Context.Done()) {
		return nil
	}
	tenures = append(make([]*Tenure, 0, 1+len(c.outer)), c.tenure)
	for _, t := range c.outer {
		if t.reason() == nil {
			tenures = append(tenures, t)
		}
	}
	return tenures
}

// endsWith reports whether ctx is sure to end when done is closed. One that context.WithoutCancel
// has detached keeps the values, so they prove nothing.
//
// Package context has no call for this. But its types, and most that wrap one, embed their parent.
// Where that can't be followed the answer is no, which at worst leaves a deadlock unreported.
func endsWith(ctx context.Context, done <-chan struct{}) bool {
	for ctx.Done() != done {
		v := reflect.Indirect(reflect.ValueOf(ctx))
		if v.Kind() != reflect.Struct {
			return false
		}
		field, ok := v.Type().FieldByName("Context")
		if !ok || !field.Anonymous || field.Type != reflect.TypeFor[context.Context]() {
			return false
		}
		embedded, err := v.FieldByIndexErr(field.Index)
		if err != nil || embedded.IsNil() {
			return false
		}
		parent := embedded.Interface().(context.Context)
		if v.Type().PkgPath() != "context" && ctx.Done() != parent.Done() {
			return false // it may use its parent only for values
		}
		ctx = parent
	}
	return true
}

// under returns tenures as this node's deadlock detector takes them.
func (d *Driver) under(tenures []*Tenure) (holds []service.Hold) {
	for _, t := range tenures {
		holds = append(holds, outerHold{t, d})
	}
	return holds
}

// An outerHold is a tenure as one node sees it. It may be that of another node in this
// process, and then counts only if both are in the same cluster.
type outerHold struct {
	tenure *Tenure
	seenBy *Driver
}

var (
	leadershipStakes  = []service.Stake{service.Leadership(false)}
	noStakes          []service.Stake // a shard's, since no call waits for one
	preemptibleStakes = []service.Stake{service.Leadership(true)}
)

func (h outerHold) Stakes() []service.Stake {
	switch t := h.tenure; {
	case t.reason() != nil || t.driver != h.seenBy && t.cluster != h.seenBy.node.View().Cluster:
		return nil
	case t.stakes.Load() != nil:
		return *t.stakes.Load()
	case t.hold != nil:
		stakes := t.hold.call.AppendStakes(nil, t.hold.token)
		t.stakes.Store(&stakes)
		return stakes
	case t.driver.config.Preemption:
		return preemptibleStakes
	default:
		return leadershipStakes
	}
}
