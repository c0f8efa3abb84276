package handover

import (
	"slices"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
)

func TestCallersThatGiveUpLeaveNothingBehind(t *testing.T) {
	a := startCoordinator(t, 94, nil)
	a.install(viewOf(9, 9, memberB, memberC, 94))
	a.pass(time.Second)
	for range 1000 {
		a.grants("blocked")
	}
	if b := &a.epoch.backlog; len(b.parked)+len(b.queue)+b.asks.Len() > 4 {
		t.Errorf("%d requests are still parked", len(b.parked))
	}
}

func TestRequestsKeepTheirOrderBehindABarrier(t *testing.T) {
	var b backlog
	push := func(time int64) {
		b.push(&message{rival, alg.Message{Request: alg.Request{Stamp: alg.Stamp{Time: time}}}}, true)
	}
	push(1)
	push(2)
	push(3)
	b.park(b.pop())
	b.park(b.pop())
	b.unpark()
	push(4)
	b.cancel(alg.Stamp{Time: 2})
	var order []int64
	for b.pending() {
		if m := b.pop(); m != nil {
			order = append(order, m.Stamp.Time)
		}
	}
	if !slices.Equal(order, []int64{1, 3, 4}) {
		t.Errorf("the order is %v", order)
	}
}

func TestNoRequestOvertakesThoseHeldBack(t *testing.T) {
	d := startCoordinator(t, 94, nil)
	d.install(viewOf(9, 9, memberB, memberC, 94))
	d.cfg.Ledger.RecordHeld("x", memberB) // so that its vote would need no commit
	d.run()
	first := d.request(rival, alg.Ask, "x")
	d.Receive(silent, 9, alg.Message{Kind: alg.Declared})
	if second := d.request(memberB, alg.Ask, "x"); !d.voted(first) || d.voted(second) {
		t.Errorf("the votes are %v", d.sent)
	}
}
