package membership

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
)

// operate runs an operation against the board's own member, and returns how it ended.
func (b *board) operate(t *testing.T, req AdminRequest) (outcome string) {
	var a *Admin
	a = NewAdmin(AdminConfig{
		RenewedSince: func(peer.Time) bool { return true },
		Requery:      func(p peer.Process, _ string) { b.hear(req.ID, p.Store).View = b.View.Number },
		Send: func(r AdminRequest) {
			if reply := b.Requests.Admin(b.Facts, r); reply != nil {
				a.Receive(b.View, reply)
			}
		},
	})
	a.Start(b.Now, req, func(err error) { outcome = fmt.Sprint(err) })
	for end := b.Now + time.Minute; a.Busy() && b.Now < end; b.Now += b.TTL / 8 {
		if a.Run(b.Facts); b.Wanted() {
			b.next(t)
		}
	}
	return outcome
}

func TestHowOperationsEnd(t *testing.T) {
	const success = "<nil>"
	add := func(id, addr string) AdminRequest { return AdminRequest{Kind: Add, ID: id, Addr: addr} }
	for name, c := range map[string]struct {
		setup   func(*board)
		req     AdminRequest
		want    string
		members int
	}{
		"add": {func(b *board) { b.hearBlank("d", 4) }, add("d", "d:1"), success, 4},
		"add, asking again": {
			func(b *board) { b.hearBlank("d", 4); b.MembersChangedAt = 1 }, add("d", "d:1"), success, 4,
		},
		"add a member":       {nil, add("c", "c:1"), success, 3},
		"add the silent":     {nil, add("d", "d:1"), "nothing answers", 3},
		"add at b's address": {nil, add("d", "b:1"), "address of the member", 3},
		"add a used store":   {func(b *board) { b.hear("d", 4) }, add("d", "d:1"), "empty one", 3},
		"add a live ID":      {func(b *board) { b.hearBlank("d", 4) }, add("c", "d:1"), "in use", 3},
		"remove":             {nil, AdminRequest{Kind: Remove, ID: "c"}, success, 2},
		"remove too many": {
			func(b *board) { b.peers.Lost(200) }, AdminRequest{Kind: Remove, ID: "c"}, "no live majority", 3,
		},
		"evict":        {func(b *board) { b.expired = 201 }, AdminRequest{Kind: Evict, ID: "b"}, success, 3},
		"evict nobody": {nil, AdminRequest{Kind: Evict, ID: "x"}, "no node has that ID", 3},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBoard()
			if c.setup != nil {
				c.setup(b)
			}
			if got := b.operate(t, c.req); !strings.Contains(got, c.want) || len(b.View.Members) != c.members ||
				!b.View.Confirmed() {
				t.Errorf("it ended with %q in the view %+v", got, b.View)
			}
		})
	}
}

func TestNoOperationEndsOnAViewThatMayBeStale(t *testing.T) {
	b, renewed := newBoard(), false
	a := NewAdmin(AdminConfig{RenewedSince: func(peer.Time) bool { return renewed }})
	a.Start(b.Now, AdminRequest{Kind: Remove, ID: "d"}, func(error) {})
	for _, renewed = range []bool{false, true} {
		if a.Run(b.Facts); a.Busy() == renewed {
			t.Errorf("renewed: %v, but busy: %v", renewed, a.Busy())
		}
	}
}
