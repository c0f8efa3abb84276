package shards

import (
	"reflect"
	"testing"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/service/directory"
)

// A desk is a planner that holds its lock, on a client of one member. The test speaks for that member.
type desk struct {
	*planner
	now     peer.Time
	serials map[directory.Op]int64 // the last that the member was sent
}

const member, client alg.Session = 1, 2

func newDesk() *desk {
	d := &desk{serials: make(map[directory.Op]int64)}
	ss := New(Config{
		Locks: new(table), TTL: time.Second, Now: func() peer.Time { return d.now },
		Send: func(_ alg.Session, m *Message) { d.serials[m.Board.Op] = m.Board.Serial },
	})
	ss.Install(&view.View{
		Members: []view.Member{{Store: 1}}, Sessions: []view.Session{{ID: member, Store: 1}, {ID: client}},
	}, client)
	d.planner = &ss.Join(Group{"g", 8}, "", nil).planner
	d.review()
	d.deputy.Granted(1)
	d.review()
	d.chief.Granted(2)
	for ss.board.behind() {
		ss.board.work(1)
	}
	return d
}

func (d *desk) receive(m directory.Message[Entry]) {
	board := d.worker.shards.board
	board.receive(member, &m)
	board.work(1)
	d.review()
}

func (d *desk) offer(worker int64, share ...uint16) {
	serial := d.serials[directory.Follow]
	d.receive(directory.Message[Entry]{Op: directory.Added, Serial: serial, Entry: directory.Entry[Entry]{
		ID: directory.ID{Publisher: client, Serial: worker}, Key: offersKey("g"),
		Value: &Entry{Offer: &Offer{Count: 8, Since: worker, Ready: true, Share: share}},
	}})
}

func (d *desk) catchUp() {
	d.receive(directory.Message[Entry]{Op: directory.Synced, Serial: d.serials[directory.Sync]})
}

func (d *desk) expect(t *testing.T, want map[int64]Share) {
	t.Helper()
	got := make(map[int64]Share)
	for r := range d.workers.All() {
		if r.order != nil {
			got[r.id.Serial] = r.order.Share
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the orders are %v, want %v", got, want)
	}
}

func TestANewPlannerWaitsForEveryOffer(t *testing.T) {
	d := newDesk()
	d.offer(1, 0, 1, 2)
	d.expect(t, map[int64]Share{})
	d.offer(2, 3, 4, 5)
	d.catchUp()
	d.expect(t, map[int64]Share{1: {0, 1, 2, 7}, 2: {3, 4, 5, 6}})
}

func TestAWorkerThatIsSeenLateKeepsItsShare(t *testing.T) {
	d := newDesk()
	d.catchUp()
	d.offer(1, 0, 1)
	d.offer(2, 2, 7)
	d.offer(3, 3, 6)
	d.offer(4, 4, 5)
	d.expect(t, map[int64]Share{1: {0, 1}, 2: {2, 7}, 3: {3, 6}, 4: {4, 5}})
}

func TestAPlannerWaitsForTheOffersToComeBackAfterARestart(t *testing.T) {
	d := newDesk()
	d.worker.offerID = directory.ID{Publisher: client, Serial: 1}
	d.offer(1, 0, 1, 2, 3, 4, 5, 6, 7)
	d.catchUp()
	d.receive(directory.Message[Entry]{
		Op: directory.Removed, Serial: d.serials[directory.Follow],
		Entry: directory.Entry[Entry]{ID: d.worker.offerID, Key: offersKey("g")},
	})
	d.now += time.Second
	d.offer(2, 4, 5, 6, 7)
	d.offer(1, 0, 1, 2, 3)
	d.expect(t, map[int64]Share{})
	d.now += time.Second
	d.review()
	d.expect(t, map[int64]Share{1: {0, 1, 2, 3}, 2: {4, 5, 6, 7}})
}
