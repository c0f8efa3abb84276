package node_test

import (
	"runtime"
	"testing"
	"weak"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/node"
	"github.com/peerlock/peerlock/internal/service"
)

// A program may go on calling a node that has stopped, and no tick tidies up after that.
func TestAStoppedNodeKeepsNoCalls(t *testing.T) {
	ways := map[string]func(*node.Node, error){"Close": (*node.Node).Close, "Abort": (*node.Node).Abort}
	for name, stop := range ways {
		l := &loner{t: t, records: map[uint64][]byte{}}
		m, err := l.run(1<<40, 0)
		if err != nil {
			t.Fatal(err)
		}
		var call weak.Pointer[service.Call]
		m.Step(node.Step{Event: func() { stop(m, errs.ErrClosed) }})
		m.Step(node.Step{Event: func() {
			c := &service.Call{Name: "x", Parts: service.All([]string{"x", "y"}), Caller: l}
			call = weak.Make(c)
			m.Service.Lock(c)
		}})
		if runtime.GC(); call.Value() != nil {
			t.Errorf("a call after %s is kept", name)
		}
		runtime.KeepAlive(m)
	}
}
